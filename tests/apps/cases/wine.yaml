winecfg:
  steps:
    - {choose: {field: Windows Version, option: Windows 10}, then: {Windows Version: Windows 10}}
    - {choose: {field: Windows Version, option: Windows 8}, then: {Windows Version: Windows 8}}
    - {read: {field: Windows Version}, value: Windows 7}
    - {click: {text: Graphics}, expect: {text: Screen resolution}, then: {tab: "2"}}
    - {click: {text: Desktop Integration}, expect: {text: Appearance}, then: {tab: "3"}}
    - {click: {text: Cancel}, expect: {text_gone: Windows Version}, then: {window Wine configuration: false}}
    - {given: "2", tick: {field: Emulate a virtual desktop}, then: {Emulate a virtual desktop: true}}
    - {given: "2", tick: {field: Allow the window manager to decorate the windows, checked: false}, then: {Allow the window manager to decorate the windows: false}}
    - {given: "2", tick: {field: Automatically capture the mouse in full-screen windows}, then: {Automatically capture the mouse in full-screen windows: true}}
    - {given: "3", choose: {field: Item, option: Menu Text}, then: {Item: Menu Text}, may: [Size 2]}
    - {given: "3", tick: {field: Manage file associations, checked: false}, then: {Manage file associations: false}}
    - {given: "6", fill: {field: Owner, text: IT Services}, then: {Owner: IT Services}}
    - {given: "6", fill: {field: Organization, text: Example Council}, then: {Organization: Example Council}}
    - {given: "1", fill: {field: New override for library, text: riched20}, then: {New override for library: riched20}, may: [New override for library 2]}
  sabotaged:
    - {fault: dead button, click: {text: Apply}, expect: screen-changed, then: {applied: true}}
    - {fault: similar row, choose: {field: Windows Version, option: Windows 1}, then: {Windows Version: Windows 1}}

notepad:
  steps:
    - {type: Backup ran at 02:00, expect: {text: Backup ran}, then: {text: Backup ran at 02:00}, may: [status]}
    - steps:
        - click: {text: Search}
        - {click: {text: Replace}, expect: {text: Replace With}}
      then: {window Replace: true}

notepad-replace:
  steps:
    - {fill: {field: Find What, text: C:\Temp}, then: {Find What: C:\Temp}}
    - {fill: {field: Replace With, text: D:\Data}, then: {Replace With: D:\Data}}
    - {tick: {field: Match Case}, then: {Match Case: true}}

notepad-page:
  steps:
    - {fill: {field: Header, text: Confidential}, then: {Header: Confidential}}
    - {fill: {field: Footer, text: Printed &d}, then: {Footer: Printed &d}}
    - {fill: {field: Left, text: "15"}, then: {Left: "15"}}
    - {fill: {field: Right, text: "12"}, then: {Right: "12"}}
    - {fill: {field: Top, text: "30"}, then: {Top: "30"}}
    - {fill: {field: Bottom, text: "18"}, then: {Bottom: "18"}}
    - {read: {field: Top}, value: "25"}
    - {read: {field: Footer}, value: Page &p}
    - {click: {text: Cancel}, expect: {text_gone: Page Setup}, then: {window Page Setup: false}}

regedit:
  steps:
    - {click: {text: HKEY_CURRENT_USER}, then: {status: HKEY_CURRENT_USER}}
    - {click: {text: HKEY_USERS}, expect: screen-changed, then: {status: HKEY_USERS}}
    - {click: {below: HKEY_USERS}, then: {status: HKEY_CURRENT_CONFIG}}
    - steps:
        - {click: {text: HKEY_LOCAL_MACHINE, action: double}, expect: {text: Software}}
        - click: {text: Software}
      then: {status: HKEY_LOCAL_MACHINE\Software}
    - {steps: [click: {text: Edit}, {click: {text: Find...}, expect: {text: Whole string only}}], then: {window Find: true}}
    - {read: {below: HKEY_CLASSES_ROOT, pattern: 'HKEY_[A-Z_]+'}, value: HKEY_CURRENT_USER}
  sabotaged:
    - {fault: similar row, click: {text: HKEY_CURRENT}, expect: screen-changed, then: {status: none}}

regedit-find:
  steps:
    - {fill: {field: Find, text: ProxyServer}, then: {Find: ProxyServer}}
    - {tick: {field: Whole string only}, then: {Whole string only: true}}
    - {tick: {field: Value names, checked: false}, then: {Value names: false}}
    - {tick: {field: Keys}, then: {Keys: true}}
    - {click: {text: Close}, expect: {text_gone: Value content}, then: {window Find: false}}
