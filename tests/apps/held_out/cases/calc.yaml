page-style:
  steps:
    - {click: {text: Page, exact: true}, expect: {text: Paper Format}}
    - {steps: [click: {text: Page, exact: true}, choose: {field: Orientation, option: Landscape}, click: {text: OK}], then: {landscape: true, "window Page Style: Default": false}}
    - {steps: [click: {text: Page, exact: true}, choose: {field: Page layout, option: Mirrored}, click: {text: OK}], then: {page layout: MIRRORED, "window Page Style: Default": false}}
    - {steps: [click: {text: Page, exact: true}, tick: {field: Horizontal}, click: {text: OK}], then: {centred: [true, false], "window Page Style: Default": false}}
    - {steps: [click: {text: Page, exact: true}, fill: {field: Top, text: 1.25″}, click: {text: OK}], then: {top margin: 1.25, "window Page Style: Default": false}}
    - {steps: [click: {text: Page, exact: true}, read: {field: Paper tray}], value: "[From printer settings]"}
    - {steps: [click: {text: Footer, exact: true}, tick: {field: Footer on, checked: false}, click: {text: OK}], then: {footer: false, "window Page Style: Default": false}}
    - {steps: [click: {text: Sheet, right_of: Organizer}, tick: {field: Grid}, click: {text: OK}], then: {grid: true, "window Page Style: Default": false}}
    - {click: {text: Cancel}, expect: {text_gone: Organizer}, then: {"window Page Style: Default": false}}
  sabotaged:
    - {fault: dead button, click: {text: Edit Style}, expect: screen-changed, then: {window Edit Style: true}}

validity:
  steps:
    - {click: {text: Error Alert}, expect: {text: Show error message}}
    - {read: {field: Allow}, value: All values}
    - {steps: [choose: {field: Allow, option: Whole Numbers}, fill: {field: Value, text: "12"}, click: {text: OK}], then: {allowed: WHOLE, limit: "12", window Validity: false}}
    - {steps: [click: {text: Input Help}, tick: {field: Show input help when cell is selected}, click: {text: OK}], then: {help: true, window Validity: false}}
    - {steps: [click: {text: Input Help}, fill: {field: Title, text: Part number}, click: {text: OK}], then: {help title: Part number, window Validity: false}}
    - {steps: [click: {text: Error Alert}, choose: {field: Action, option: Warning}, click: {text: OK}], then: {alert: WARNING, window Validity: false}}
    - {steps: [click: {text: Error Alert}, fill: {field: Error message, text: Use a code from the catalogue}, click: {text: OK}], then: {alert text: Use a code from the catalogue, window Validity: false}}
  sabotaged:
    - {fault: dead button, fill: {field: Value, text: "5"}, then: {limit: "5"}}
