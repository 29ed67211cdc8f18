# Read by a verifier's own scripts, through BASH_ENV. It stands in for their installers, by __tg_mode:
#   rehearse  install for real, and keep what was fetched in the kit
#   replay    install from the kit; whatever it lacks is fetched for real
#   online    install for real
# Whatever fails is noted for evidence.py. script.py puts the settings above this text.

[[ ${__tg_bash_env-} ]] && . "$__tg_bash_env"
# The agent's scripts meet the real programs. An empty one ends with the status of the last command before `return`.
[[ $0 == /tests/* || $0 == /.verifier/* || $0 != /* && $PWD/ == /tests/* ]] || { :; return 0; }

__tg_kit=/.verifier/kit __tg_shims=/.verifier/shims __tg_armed=()

__tg_note() { printf '%s %s\n' "$1" "${2//$'\n'/ }" 2>/dev/null >>/logs/verifier/.notes || :; }

# An index in the sandbox may be the very thing that is tested.
__tg_replays() {
    [[ $__tg_mode == replay && $1 != *localhost* && $1 != *127.0.0.1* && $1 != *--find-links* ]] &&
        grep -qsxF -- "${1//$'\n'/ }" $__tg_kit/rehearsed
}

# __tg_done STATUS COMMAND
__tg_done() {
    if (($1)); then
        __tg_note failed "$2"
    elif [[ $__tg_mode == rehearse ]]; then
        printf '%s\n' "${2//$'\n'/ }" >>$__tg_kit/rehearsed
    fi
    return "$1"
}

command_not_found_handle() {
    local IFS=' '
    __tg_note missing "$*"
    printf '%s: line %s: %s: command not found\n' "$0" "${BASH_LINENO[0]-}" "$1" >&2
    return 127
}

__tg_apt() {
    local word words=() status=0 debs
    for word in "${@:2}"; do [[ $word == -* || $word == *::* ]] || words+=("$word"); done
    debs=$__tg_kit/apt/$(cksum <<<"$*" | tr -dc 0-9)
    case $__tg_mode:${words[0]-} in
        *:update) __tg_replays "$*" || command "$@" || status=$? ;;
        rehearse:install)
            mkdir -p "$debs/partial"
            command "$1" -o "Dir::Cache::archives=$debs" -o APT::Keep-Downloaded-Packages=true "${@:2}" || status=$?
            ;;
        replay:install)
            if ! __tg_replays "$*" || ! __tg_install_debs "$debs" "${words[@]:1}"; then
                command "$1" update || :
                command "$@" || status=$?
            fi
            ;;
        *) command "$@" || status=$? ;;
    esac
    __tg_add_shims
    __tg_done $status "$*"
}

# __tg_install_debs FOLDER PACKAGE...
__tg_install_debs() {
    local states packages=("${@:2}") install="DEBIAN_FRONTEND=noninteractive dpkg -iGE --force-confold $1/*.deb"
    install="{ $install || $install; }" # a second pass meets what one package needs before another
    # With nothing kept, the image had them, in the right versions. A name with a version is never found.
    compgen -G "$1/*.deb" >/dev/null || install=false packages=("${packages[@]%%=*}")
    if states=$(dpkg-query -Wf '${db:Status-Status}' "${packages[@]}" 2>/dev/null) && [[ ! ${states//installed/} ]]; then
        return 0
    elif [[ $__tg_fetches_uv && $install != false && " ${*:2}" =~ ^( ca-certificates)?\ curl( ca-certificates)?$ ]]; then
        echo "$install" >/.verifier/install-curl # wanted only for uv's installer, most likely
    else
        eval "$install"
    fi
}

# __tg_pip COUNT WORD...: the first COUNT words start pip.
__tg_pip() {
    local pip=("${@:2:$1}") before new status=0
    shift
    [[ " $* " == *" install "* ]] || { command "$@"; return; }
    if [[ $__tg_mode == rehearse ]]; then
        before=$(command "${pip[@]}" freeze --all 2>/dev/null) || :
        command "$@" || status=$?
        new=$(command "${pip[@]}" freeze --all 2>/dev/null | grep -vxF -- "${before:-none}" | grep '^[^ #]*==') || :
        mkdir -p $__tg_kit/wheels
        [[ ! $new ]] || command "${pip[@]}" wheel --quiet --no-deps --wheel-dir $__tg_kit/wheels $new || :
    elif ! __tg_replays "$*" ||
        ! PIP_NO_INDEX=1 PIP_FIND_LINKS=$__tg_kit/wheels PIP_COMPILE=0 PIP_DISABLE_PIP_VERSION_CHECK=1 command "$@"; then
        command "$@" || status=$?
    fi
    __tg_done $status "$*"
}

__tg_python() {
    local status=0
    [[ ${2-} == -m && ${3-} == pip ]] && { __tg_pip 3 "$@"; return; }
    command "$@" || status=$?
    if ((status == 1)) && [[ ${2-} == -m && ${3-} == pytest ]]; then
        command "$1" -c 'import pytest' 2>/dev/null || __tg_note missing "pytest ${*:4}"
    fi
    return $status
}

__tg_uv() {
    local status=0 offline=() errors=/.verifier/errors.$BASHPID certificates pythons=~/.local/share/uv/python
    [[ -d $pythons ]] || pythons=$__tg_kit/python
    local -x UV_CACHE_DIR=$__tg_kit/uv UV_NO_CACHE=0 UV_PYTHON_INSTALL_DIR=${UV_PYTHON_INSTALL_DIR:-$pythons}
    local -x "${__tg_uv_settings[@]}"
    # uv reads neither the system's certificates nor pip's settings.
    certificates=${SSL_CERT_FILE:-${PIP_CERT:-/etc/ssl/certs/ca-certificates.crt}}
    [[ ! -s $certificates ]] || local -x SSL_CERT_FILE=$certificates
    [[ ! ${PIP_INDEX_URL-} || ${UV_DEFAULT_INDEX-}${UV_INDEX_URL-} ]] || local -x UV_DEFAULT_INDEX=$PIP_INDEX_URL
    ! __tg_replays "$*" || [[ " $* " == *" --offline "* ]] || offline=(--offline)
    if [[ $1 == uvx || " $* " == *" run "* ]]; then
        # The status is that of the tests, unless uv complains. They may never end, so it counts as rehearsed now.
        __tg_done 0 "$*"
        command "$1" "${offline[@]}" "${@:2}" 2>"$errors" || status=$?
        cat "$errors" >&2
        ((status)) && grep -qE '^(error: (Failed|No |Request)|  × )' "$errors" || return $status
        __tg_note unrun "$*"
    elif ! { [[ ${offline-} ]] && command "$1" --offline "${@:2}"; }; then
        command "$@" || status=$?
    fi
    __tg_done $status "$*"
}

# uv's web installer is never fetched. In its place comes a script that links to the uv that came from PyPI.
__tg_download() {
    local word last= into=-
    if [[ ! $* =~ astral\.sh/uv/([^\ /]+/)?install\.sh ]]; then
        PATH=${PATH//$__tg_shims:/}
        type -P "$1" >/dev/null || . /.verifier/install-curl >/dev/null 2>&1
        exec "$@"
    fi
    [[ -x /.verifier/uv/uv ]] || { echo "uv could not be had from PyPI" >&2; __tg_done 1 "$*"; return; }
    [[ $1 == wget ]] && into=install.sh
    for word in "${@:2}"; do
        [[ $1$last =~ ^curl(-[a-zA-Z]*o|--output)$|^wget-[a-zA-Z]*O$ ]] && into=$word
        [[ $1$word =~ ^curl-[a-zA-Z]*O ]] && into=install.sh
        [[ $1$word =~ ^wget-[a-zA-Z]*O-$ ]] && into=-
        last=$word
    done
    if [[ $into == - ]]; then echo "$__tg_installer"; else echo "$__tg_installer" >"$into"; fi
}

__tg_installer='
folder=${UV_INSTALL_DIR:-${UV_UNMANAGED_INSTALL:-${XDG_BIN_HOME:-$HOME/.local/bin}}}
mkdir -p "$folder" && ln -sf /.verifier/uv/uv /.verifier/uv/uvx "$folder" &&
    echo "export PATH=\"$folder:\$PATH\"" >"$folder/env"'

# These are programs, so that the installer is caught however it is asked for. Each stands for one that is there.
__tg_add_shims() {
    local name
    [[ $__tg_fetches_uv ]] || return 0
    [[ $PATH == *$__tg_shims:* ]] || { mkdir -p $__tg_shims; PATH=$__tg_shims:$PATH; }
    for name in curl wget; do
        [[ ! -e $__tg_shims/$name ]] || continue
        type -P $name >/dev/null || [[ -e /.verifier/install-$name ]] || continue
        printf '#!%s\n. /.verifier/installers.bash; __tg_download %s "$@"\n' "$BASH" $name >$__tg_shims/$name
        chmod 755 $__tg_shims/$name
        hash -d $name 2>/dev/null || :
    done
}

# Before each command. A stand-in is a function only for a command that needs it: otherwise `command -v` would
# find the function, and `$!` would be its subshell.
__tg_arm() {
    [[ ${FUNCNAME[1]-} != __tg_* ]] || return 0
    local name stand_in
    [[ ! ${__tg_armed-} ]] || { unset -f "${__tg_armed[@]}"; __tg_armed=(); }
    for name in "${__tg_wrapped[@]}"; do
        case "$name $BASH_COMMAND " in
            *" command -v "* | *" type "*) continue ;;
            apt*" install "* | apt*" update "*) stand_in=__tg_apt ;;
            pip*" install "*) stand_in="__tg_pip 1" ;;
            python*" -m pip "* | python*" -m pytest "*) stand_in=__tg_python ;;
            uv*" $name "*) stand_in=__tg_uv ;;
            *) continue ;;
        esac
        if type -P "$name" >/dev/null && ! declare -F "$name" >/dev/null; then
            eval "$name() { local IFS=\$' \t\n'; $stand_in $name \"\$@\"; }"
            __tg_armed+=("$name")
        fi
    done
}

[[ $0 != /.verifier/* ]] || return 0
[[ $__tg_mode != rehearse ]] || mkdir -p $__tg_kit
__tg_add_shims
if [[ ${__tg_wrapped-} ]]; then
    set -o functrace
    trap '{ __tg_arm "$_"; } 2>/dev/null' DEBUG
fi
