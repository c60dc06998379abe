# How long until the desktop is usable? Run it on a schedule, and alert on the `logon` measure.
#   fleet play playbooks/time-a-logon.yaml -i inventories/vdi-pool.yaml
name: Time a logon
hosts: logon-test
vars:
  desktop: Recycle Bin
  limit: 45
steps:
  - name: Wait for the desktop
    wait: {text: "{{ desktop }}"}
    timeout: 3m
    measure: logon
    register: logon
  - assert: logon.measured <= limit
    message: "the logon took {{ logon.measured }} s, and the limit is {{ limit }} s"
