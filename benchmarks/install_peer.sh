#!/bin/sh
# Installs OpenNMT-py, the peer of `make bench`, in .venv-peer. Safe to repeat.
set -eu
cd "$(dirname "$0")/.."

[ -x .venv-peer/bin/pip ] || "${PYTHON:-python3}" -m venv .venv-peer
install=".venv-peer/bin/pip install --quiet --no-warn-conflicts"

$install torch==2.13.0 numpy==2.4.6 configargparse==1.10.2 ctranslate2==4.9.5 \
    fasttext-wheel==0.9.2 pyahocorasick==2.3.1 pyonmttok==1.38.1 pyyaml==6.0.5 \
    rapidfuzz==4.0.1 sacrebleu==2.6.0 spacy==3.8.21 tensorboard==2.22.0
# OpenNMT-py asks for a PyTorch older than 2.3, and for a web server that no job uses.
$install --no-deps OpenNMT-py==3.5.1
