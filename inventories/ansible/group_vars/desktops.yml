ansible_connection: winrm
ansible_user: CORP\svc-fleet
ansible_password: "{{ lookup('env', 'VDI_PASSWORD') }}"
fleet_protocol: rdp
fleet_size: 2560x1440
