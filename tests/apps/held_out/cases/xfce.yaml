mouse:
  steps:
    - {click: {text: Behavior}, expect: {text: Drag and Drop}, then: {page tab list: Behavior}}
    - {given: Behavior, read: {pattern: '\d+ ms'}, value: 400 ms}
    - {given: Behavior, wait: {text: Threshold, below: Drag and Drop}}
    - {given: Theme, fill: {field: Cursor size, text: "32"}, then: {Cursor size: "32"}}
    - {click: {text: Close}, expect: {text_gone: Buttons and Feedback}, then: {window Mouse and Touchpad: false}}
  sabotaged:
    - {fault: wrong value, given: Theme, fill: {field: Cursor size, text: large}, then: {Cursor size: large}}

appearance:
  steps:
    - {click: {text: Fonts}, expect: {text: Default Monospace Font}, then: {page tab list: Fonts}}
    - {given: Fonts, choose: {field: Hinting, option: Slight}, then: {combo box 2: Slight}}
    - {given: Fonts, click: {text: Sans Regular}, expect: {text: Cancel}, then: {window Select a default font: true}}
    - {given: Settings, tick: {field: Show images on buttons, checked: false}, then: {Show images on buttons: false}}
    - {given: Settings, tick: {field: Enable editable accelerators}, then: {Enable editable accelerators: true}}
    - {given: Settings, tick: {field: Enable event sounds}, then: {Enable event sounds: true}, may: [Enable input feedback sounds]}
    - {given: Settings, read: {field: Window Scaling}, value: 1x (no scaling)}
  sabotaged:
    - {fault: dead button, given: Settings, tick: {field: Enable input feedback sounds}, then: {Enable input feedback sounds: true}}
