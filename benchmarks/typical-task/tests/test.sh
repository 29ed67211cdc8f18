#!/bin/bash
# Shaped like most public verifiers: it fetches its tools each time it runs.
apt-get update && apt-get install -y curl
curl -LsSf https://astral.sh/uv/0.9.7/install.sh | sh
. "$HOME/.local/bin/env"
uvx --with pytest==8.4.1 pytest /tests/check_count.py
echo $((!$?)) >/logs/verifier/reward.txt
