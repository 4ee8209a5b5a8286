#!/bin/sh
set -e
if [ "$1" = remove ] && [ -d /run/systemd/system ]; then
	deb-systemd-invoke stop tarn.service tarn-node.service tarn-gateway.service tarn-gds.service
fi
