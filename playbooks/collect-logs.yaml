# Fetch each server's log through the bastion. A log that has not changed is not copied again.
#   fleet play playbooks/collect-logs.yaml -i inventories/servers.yaml
name: Collect logs
hosts: servers
vars: {into: logs}
steps:
  - name: Count the errors
    run: {command: "grep -ci error {{ log }}", ok: [0, 1]}
    register: errors
  - name: Fetch the log
    files: {action: get, from: "{{ log }}", to: "{{ into }}/{{ host.name }}/"}
    when: errors.stdout | int > 0
    timeout: 5m
