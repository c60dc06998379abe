# After a new image: log on, get past the banner, open the app and see that it works.
#   fleet play playbooks/smoke-test-after-image-update.yaml -i inventories/vdi-pool.yaml
name: Smoke-test the new image
hosts: finance
rollout: {batches: [1, 10%, 100%], max_failures: 2}
vars:
  banner: Authorised use only
  banner_button: OK
  desktop: Recycle Bin
  ready: Open accounts
  shots: shots
interrupts:
  - seen: {text: "{{ banner }}"}
    steps:
      - name: Dismiss the banner
        click: {text: "{{ banner_button }}"}
        expect: {text_gone: "{{ banner }}"}
steps:
  - name: Wait for the desktop
    wait: {text: "{{ desktop }}"}
    timeout: 3m
    measure: logon
  - name: Open the app
    click: {text: "{{ app }}", action: double}
    expect: {text: "{{ ready }}"}
    timeout: 1m
  - screen: "{{ shots }}/{{ host.name }}.png"
