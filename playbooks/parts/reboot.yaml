- name: Reboot
  run: "{{ reboot | raw }}"
  expect: disconnected
  timeout: 2m
- name: Wait for it to answer
  wait: connected
  timeout: 5m
- name: Wait for the welcome
  wait: {text: "{{ welcome }}"}
  timeout: 2m
