# The export beside this file says which desktops there are; this says how to sign in to them.
#   fleet hosts -i inventories/exported
groups:
  finance:
    user: CORP\svc-fleet
    password: {env: VDI_PASSWORD}
  front-desk:
    password: {keyring: front-desk-vnc}
