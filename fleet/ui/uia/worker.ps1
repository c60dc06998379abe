# Runs on the user's desktop. Answers each line of JSON with one, and ends when the pipe does.
param($reader, $writer)
$ErrorActionPreference = 'Stop'
$writer.AutoFlush = $true

function Import-Source([string]$source) {
    $names = 'UIAutomationClient', 'UIAutomationTypes', 'WindowsBase',
        'PresentationCore', 'PresentationFramework', 'System.Xaml', 'System.Core'
    Add-Type -AssemblyName $names
    $loaded = [AppDomain]::CurrentDomain.GetAssemblies() |
        Where-Object { $names -contains $_.GetName().Name }
    $files = @($loaded | ForEach-Object { $_.Location })
    Add-Type -TypeDefinition $source -ReferencedAssemblies $files -IgnoreWarnings
    '{"answer": "done"}'
}

function Get-Answer($asked) {
    switch ($asked.op) {
        'load' { Import-Source $asked.source }
        'windows' { [Fleet.Desktop]::Windows($asked.seconds) }
        'walk' {
            [Fleet.Desktop]::Walk($asked.seconds, $asked.ref, $asked.nodes, $asked.children, $asked.depth)
        }
        'values' { [Fleet.Desktop]::Values($asked.seconds, [string[]]$asked.refs) }
        'position' { [Fleet.Desktop]::Position($asked.seconds, $asked.ref, $asked.vertical) }
        'change' {
            [Fleet.Desktop]::Change(
                $asked.seconds, $asked.ref, $asked.mark, $asked.label, $asked.caption,
                $asked.change, $asked.value, $asked.vertical)
        }
        'scratch' { [Fleet.Scratch]::Show($asked.title) }
        'unscratch' { [Fleet.Scratch]::Close() }
        default { throw 'unknown request' }
    }
}

while ($null -ne ($line = $reader.ReadLine())) {
    try {
        $answer = Get-Answer (ConvertFrom-Json $line)
    } catch {
        $answer = ConvertTo-Json -Compress @{ error = $_.Exception.Message }
    }
    $writer.WriteLine([string]$answer)
}
