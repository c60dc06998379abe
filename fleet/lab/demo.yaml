name: Register an asset on every desktop
hosts: desktops
vars: {prefix: AT, out: shots}
steps:
  - name: Wait for the form
    wait: {text: Asset register}
    timeout: 2m
  - name: Go to the tag
    click: {text: Asset tag, offset: [200, 0]}
  - name: Type the tag
    type: "{{ prefix }}-{{ host.name }}"
  - name: Go to the owner
    click: {text: Owner, offset: [200, 0]}
  - name: Type the owner
    type: Front desk
    expect: {text: Front desk}
  - name: Picture the filled form
    screen: "{{ out }}/{{ host.name }}-filled.png"
  - name: Save it
    click: {text: Save}
    expect: {text: Saved}
  - name: Picture the result
    screen: "{{ out }}/{{ host.name }}-saved.png"
  - name: Ask over SSH
    run: uname -sr
    when: host.ssh
