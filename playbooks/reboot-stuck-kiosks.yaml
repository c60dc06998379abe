# Reboot only the kiosks that do not show their welcome text, and wait until they do.
#   fleet play playbooks/reboot-stuck-kiosks.yaml -i inventories/kiosks.yaml
name: Reboot stuck kiosks
hosts: kiosks
rollout: {batches: [1, 25%], max_failures: 1}
vars:
  reboot: sudo systemctl reboot
  patience: 15s
steps:
  - name: Is it well?
    wait: {text: "{{ welcome }}"}
    timeout: "{{ patience }}"
    ignore_errors: true
    register: seen
  - include: parts/reboot.yaml
    when: seen.status != 'ok'
