# Fills and submits a form by its accessibility tree alone: no keys, no coordinates, no OCR.
# Each host needs SSH as the user who is logged on. `allow: [look, ui]` is enough.
#
#   fleet play playbooks/fill-form-by-element.yaml --limit kiosks -e owner="Ann Smith"
name: Register asset tags by element
hosts: all
vars:
  window: Asset register
  owner: Facilities
steps:
  - name: Enter the tag
    ui:
      op: set_value
      window: "{{ window }}"
      element: {label: Asset tag}
      value: AT-{{ host.name }}
  - name: Enter the owner
    ui:
      op: set_value
      window: "{{ window }}"
      element: {label: Owner}
      value: "{{ owner }}"
  - name: Save
    ui:
      op: invoke
      window: "{{ window }}"
      element: {name: Save, role: button}
    expect:
      element: {name: "Saved AT-{{ host.name }}", window: "{{ window }}"}
