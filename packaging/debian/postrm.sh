#!/bin/sh
set -e
if [ "$1" = purge ]; then
	for unit in tarn tarn-node tarn-gateway tarn-gds; do
		rm -f "/etc/systemd/system/multi-user.target.wants/$unit.service"
	done
	if [ -d /var/lib/tarn ]; then
		echo "Tarn's data in /var/lib/tarn is kept, and so is the user tarn, who owns it."
	fi
fi
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || true
fi
