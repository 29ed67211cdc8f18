# Read by a verifier's own scripts, through BASH_ENV. It stands in for their installers, by __tg_mode:
#   rehearse  install for real, and keep what was fetched in the kit
#   replay    install from the kit; whatever it lacks is fetched for real
#   online    install for real
# Whatever fails is noted for evidence.py. script.py puts the settings above this text.

[[ ${__tg_bash_env-} ]] && . "$__tg_bash_env"
[[ $0 == /tests/* || $0 != /* && $PWD/ == /tests/* ]] || return 0 # the agent's scripts meet the real programs

__tg_kit=/.verifier/kit

__tg_note() { printf '%s %s\n' "$1" "${2//$'\n'/ }" 2>/dev/null >>/logs/verifier/.notes || :; }

__tg_replays() { [[ $__tg_mode == replay ]] && grep -qsxF -- "${1//$'\n'/ }" $__tg_kit/rehearsed; }

# __tg_done STATUS COMMAND
__tg_done() {
    if (($1)); then
        __tg_note failed "$2"
    elif [[ $__tg_mode == rehearse ]]; then
        printf '%s\n' "${2//$'\n'/ }" >>$__tg_kit/rehearsed
    fi
    __tg_wrap
    return "$1"
}

command_not_found_handle() {
    __tg_note missing "$*"
    printf '%s: line %s: %s: command not found\n' "$0" "${BASH_LINENO[0]-}" "$1" >&2
    return 127
}

__tg_apt() {
    local word words=() status=0 debs
    for word in "${@:2}"; do [[ $word == -* || $word == *::* ]] || words+=("$word"); done
    debs=$__tg_kit/apt/$(cksum <<<"$*" | tr -dc 0-9)
    case ${words[0]-} in
        update) __tg_replays "$*" || command "$@" || status=$? ;;
        install)
            if [[ $__tg_mode == rehearse ]]; then
                mkdir -p "$debs/partial"
                command "$1" -o "Dir::Cache::archives=$debs" -o APT::Keep-Downloaded-Packages=true "${@:2}" || status=$?
            elif [[ $__tg_mode == online ]]; then
                command "$@" || status=$?
            elif ! __tg_replays "$*" || ! __tg_install_debs "$debs" "${words[@]:1}"; then
                command "$1" update || :
                command "$@" || status=$?
            fi
            ;;
        *) command "$@" || return ;;
    esac
    __tg_done $status "$*"
}

# __tg_install_debs FOLDER PACKAGE...
__tg_install_debs() {
    local states install="DEBIAN_FRONTEND=noninteractive dpkg -iGE --force-confold $1/*.deb"
    local packages=("${@:2}")
    # With nothing kept, the image had them, in the right versions. A name with a version is never found.
    compgen -G "$1/*.deb" >/dev/null || install=false packages=("${packages[@]%%=*}")
    states=$(dpkg-query -Wf '${db:Status-Status}' "${packages[@]}" 2>/dev/null) && [[ ! ${states//installed/} ]] && return
    [[ $install != false ]] || return
    install="{ $install || $install; }" # a second pass meets what one package needs before another
    if [[ " ${*:2} " =~ ^( curl| ca-certificates)+\ $ && $* == *curl* && -d /.verifier/uv ]]; then
        # Wanted only to fetch uv, most likely. If anything does call it, it is installed then.
        mkdir -p /.verifier/late && PATH+=:/.verifier/late
        printf '#!/bin/sh\n%s >/dev/null 2>&1\nexec /usr/bin/curl "$@"\n' "$install" >/.verifier/late/curl
        chmod 755 /.verifier/late/curl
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
    local program status=0 offline=() errors=/.verifier/errors.$BASHPID certificates
    program=$(type -P "$1") || program=/.verifier/uv/$1
    local -x UV_CACHE_DIR=$__tg_kit/uv UV_NO_CACHE=0 UV_PYTHON_INSTALL_DIR=${UV_PYTHON_INSTALL_DIR-}
    [[ $UV_PYTHON_INSTALL_DIR || -d ~/.local/share/uv/python ]] || UV_PYTHON_INSTALL_DIR=$__tg_kit/python
    [[ $UV_PYTHON_INSTALL_DIR ]] || UV_PYTHON_INSTALL_DIR=~/.local/share/uv/python
    local -x "${__tg_uv_settings[@]}"
    # uv reads neither the system's certificates nor pip's settings.
    certificates=${SSL_CERT_FILE:-${PIP_CERT:-/etc/ssl/certs/ca-certificates.crt}}
    [[ ! -s $certificates ]] || local -x SSL_CERT_FILE=$certificates
    [[ ! ${PIP_INDEX_URL-} || ${UV_DEFAULT_INDEX-}${UV_INDEX_URL-} ]] || local -x UV_DEFAULT_INDEX=$PIP_INDEX_URL
    ! __tg_replays "$*" || [[ " $* " == *" --offline "* ]] || offline=(--offline)
    if [[ $1 == uvx || " $* " == *" run "* ]]; then
        # The status is that of the tests, unless uv complains.
        "$program" "${offline[@]}" "${@:2}" 2>"$errors" || status=$?
        cat "$errors" >&2
        if ((status)) && grep -qE '^(error: (Failed|No |Request)|  × )' "$errors"; then
            __tg_note unrun "$*"
        else
            __tg_done 0 "$*"
            return $status
        fi
    elif ! { [[ ${offline-} ]] && "$program" --offline "${@:2}"; }; then
        "$program" "${@:2}" || status=$?
    fi
    __tg_done $status "$*"
}

# uv's web installer is never fetched. In its place comes a script that links to the uv that came from PyPI.
__tg_download() {
    [[ $* =~ astral\.sh/uv/([^\ /]+/)?install\.sh ]] || { command "$@"; return; }
    [[ -x /.verifier/uv/uv ]] || { echo "uv could not be had from PyPI" >&2; __tg_done 1 "$*"; return; }
    local word last= into=/dev/stdout
    [[ $1 == wget ]] && into=install.sh
    for word in "${@:2}"; do
        [[ $1$last =~ ^curl(-[a-zA-Z]*o|--output)$|^wget-[a-zA-Z]*O$ ]] && into=$word
        [[ $1$word =~ ^curl-[a-zA-Z]*O ]] && into=install.sh
        [[ $1$word =~ ^wget-[a-zA-Z]*O-$ ]] && into=-
        last=$word
    done
    if [[ $into == - || $into == /dev/stdout ]]; then echo "$__tg_installer"; else echo "$__tg_installer" >"$into"; fi
}

__tg_installer='
folder=${UV_INSTALL_DIR:-${UV_UNMANAGED_INSTALL:-${XDG_BIN_HOME:-$HOME/.local/bin}}}
mkdir -p "$folder" && ln -sf /.verifier/uv/uv /.verifier/uv/uvx "$folder" &&
    echo "export PATH=\"$folder:\$PATH\"" >"$folder/env"'

# A program that is not there gets no stand-in, or `command -v` would find it. Run again after each install.
__tg_wrap() {
    local name
    for name in $__tg_wrapped; do
        type -P "$name" >/dev/null || [[ $__tg_fetches_uv && $name =~ ^(uvx?|curl|wget)$ ]] || continue
        case $name in
            apt*) eval "$name() { __tg_apt $name \"\$@\"; }" ;;
            pip*) eval "$name() { __tg_pip 1 $name \"\$@\"; }" ;;
            python*) eval "$name() { __tg_python $name \"\$@\"; }" ;;
            uv*) eval "$name() { __tg_uv $name \"\$@\"; }" ;;
            *) eval "$name() { __tg_download $name \"\$@\"; }" ;;
        esac
    done
}

[[ $__tg_mode != rehearse ]] || mkdir -p $__tg_kit
__tg_wrap
