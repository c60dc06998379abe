desktop:
  steps:
    - {click: {text: Time sheets, action: double}, then: {Time sheets: 1}}
    - {click: {text: Stock control, action: double}, then: {Stock control: 1}}
    - {click: {text: Payroll archive, action: double}, then: {Payroll archive: 1}}
    - {wait: {text: File System}}
    - steps:
        - {click: {text: Applications}, expect: {text: Log Out}}
        - click: {text: Settings, exact: true}
        - {click: {text: Keyboard}, expect: {text: Typing Settings}}
      then: {window Keyboard: true}
    - steps:
        - {click: {text: Stock control, action: right}, expect: {text: Execute}}
        - click: {text: Execute}
      then: {Stock control: 1}

keyboard:
  steps:
    - {tick: {field: Restore num lock state on startup}, then: {Restore num lock state on startup: true}}
    - {tick: {field: Show blinking, checked: false}, then: {Show blinking: false}}
    - {read: {field: Repeat delay, pattern: '\d+'}, value: "500"}
    - {fill: {field: Test area, text: quick brown fox}, then: {Test area: quick brown fox}}
    - {click: {text: Layout}, expect: {text: Keyboard model}, then: {page tab list: Layout}}
    - {click: {text: Close}, expect: {text_gone: Typing Settings}, then: {window Keyboard: false}}

accessibility:
  steps:
    - {click: {text: Keyboard}, expect: {text: Slow Keys}, then: {page tab list: Keyboard}}
    - {click: {text: Mouse}, expect: {text: Mouse Emulation}, then: {page tab list: Mouse}}
    - {tick: {field: Enable assistive technologies, checked: false}, then: {Enable assistive technologies: false}}
    - {given: Keyboard, tick: {field: Use sticky keys}, then: {Use sticky keys: true}}
    - {given: Keyboard, tick: {field: Use bounce keys, seek: true}, then: {Use bounce keys: true}}
    - {given: Keyboard, read: {right_of: Acceptance delay, pattern: '\d+'}, value: "500"}
    - {given: Mouse, tick: {field: Use mouse emulation}, then: {Use mouse emulation: true}}
    - {click: {text: Close}, expect: {text_gone: Start With Session}, then: {window Accessibility: false}}
  sabotaged:
    - {fault: dead button, given: Keyboard, tick: {field: Lock sticky keys}, then: {Lock sticky keys: true}}
