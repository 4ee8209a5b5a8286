#!/bin/sh
set -e
[ "$1" = configure ] || exit 0

if ! getent passwd tarn >/dev/null; then
	adduser --quiet --system --group --home /var/lib/tarn --no-create-home tarn
fi
# The folder is no file of the package's, so that dpkg never removes it.
if [ ! -e /var/lib/tarn ]; then
	install -d -m 0700 -o tarn -g tarn /var/lib/tarn
fi
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
	# A server starts its workers from /usr/bin/tarn, so it must not outlive its own binary.
	deb-systemd-invoke try-restart tarn.service tarn-node.service tarn-gateway.service tarn-gds.service || true
fi
