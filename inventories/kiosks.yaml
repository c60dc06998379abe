# Kiosks seen over VNC. Commands and files go over SSH, so a frozen screen can still be rebooted.
#   export KIOSK_VNC_PASSWORD=...
#   fleet looks -i inventories/kiosks.yaml kiosks
groups:
  kiosks:
    protocol: vnc
    password: {env: KIOSK_VNC_PASSWORD}
    ssh: {user: kiosk, key: ~/.ssh/id_ed25519}
    vars: {welcome: Touch to start}
    children: [signs]
    hosts:
      lobby: vnc://192.0.2.7:5901
      gate:
        address: 192.0.2.8
        layout: de
        vars: {welcome: Zum Starten berühren}
      checkin-[1:6]:
        address: "192.0.2.{{ 20 + host.index }}"

  # Nobody should type on these: they may be watched and restarted, and no more.
  signs:
    allow: [look, run]
    hosts:
      departures: vnc://192.0.2.40
      arrivals: vnc://192.0.2.41
