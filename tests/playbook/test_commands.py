import json
import subprocess

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from fleet.errors import Code, FleetError
from fleet.playbook.commands import render_command
from tests.support.needs import need

PIECES = [
    *"'\"`$\\\n\r\t #!*?~&|;()<>{}[]=%@,.-aE1é’“\x01\x7f\u2028",
    *["$(echo no)", "`echo no`", "$X", "${X}", "EOF", "\nEOF\n", "\\\n", "\n'@", '\n"@', "{{ v }}"],
]
VALUES = st.lists(st.sampled_from(PIECES), max_size=7).map("".join)
SEEDED = {"derandomize": True, "deadline": None, "suppress_health_check": list(HealthCheck)}

# A command, and what it must print, with V for the value. `p` prints each argument in brackets.
POSIX = [
    ("p {{ v }}", "<V>"),
    ("p a{{ v }}b{{ v }} $X{{ v }}", "<aVbV><xV>"),
    ("p 'a {{ v }} b' \"a {{ v }} $X{{ v }}\"", "<a V b><a V xV>"),
    ("p \\{{ v }} \"\\{{ v }}\" '\\{{ v }}' \\\\{{ v }}", "<\\V><\\V><\\V><\\V>"),
    ('p ${{ v }} "${{ v }}" \\${{ v }}', "<$V><$V><$V>"),
    ("p \\' \\\" {{ v }} a#{{ v }} {{ v }}#'b'", "<'><\"><V><a#V><V#b>"),
    ('p "$(p {{ v }} "{{ v }}" \'){{ v }}\')" {{ v }}', "<<V><V><)V>><V>"),
    ('p "$( (p "$(p {{ v }})") ){{ v }}"', "<<<V>>V>"),
    ('Y=`p {{ v }} "{{ v }}"`; p "$Y"', "<<V><V>>"),
    ('p "`p {{ v }} \\"{{ v }}\\"`"', "<<V><V>>"),
    ('Y=`Z=\\`p {{ v }}\\`; p "$Z"`; p "$Y"', "<<<V>>>"),
    ("p a # it's {{ v }}\np \\\n {{ v }}", "<a><V>"),
    ('p "${X:-"a b"}" ${#X} $((1 << 2)) {{ v }}', "<x><1><4><V>"),
    ('for w in {% for each in [v, v] %}{{ each }} {% endfor %}; do p "$w"; done', "<V><V>"),
    ("{% set both %}{{ v }} {{ v }}{% endset %}p {{ both }}", "<V V>"),
    ("{% macro m(a) %}'{{ a }}{% endmacro %}p {{ m(v) }}", "<'V>"),
    ("p {{ '\"' | raw }}{{ v }}{{ '\"' | raw }}", "<V>"),
    ("cat <<EOF\nit's \"\nEOF\np {{ v }}", "it's \"\n<V>"),
]
# Here some values must be refused.
DOCUMENTS = [
    ("cat <<EOF\n{{ v }}\n'$X{{ v }}\\{{ v }}\nEOF\np {{ v }}", "V\n'xV\\V\n<V>"),
    ("cat <<'EOF'; cat <<\\END\n{{ v }}\nEOF\n$X{{ v }}\nEND\n", "V\n$XV\n"),
    ("cat <<-EOF\n\t{{ v }}\n\ta\\\n{{ v }}\n\tEOF\n", "V\naV\n"),
    ("cat <<EOF\n$(p {{ v }})\nEOF\n", "<V>\n"),
    ('p "$(cat <<EOF\n{{ v }}.\nEOF\n)"', "<V.>"),
]
POWERSHELL = [
    (
        "p {{ v }} {{ v }}.txt C:\\d\\{{ v }} $X\\{{ v }} --a={{ v }}",
        "<V><V.txt><C:\\d\\V><x\\V><--a=V>",
    ),
    ("p 'a''{{ v }}' ‘{{ v }}’ '{{ v }}{{ v }}'", "<a'V><V><VV>"),
    ('p "a""{{ v }}" “{{ v }}” "$X{{ v }}" "${{ v }}" "`{{ v }}"', '<a"V><V><xV><$V><`V>'),
    ("$a={{ v }}; $b = @{k={{ v }}}; p $a $b.k ([string]{{ v }})", "<V><V><V>"),
    ("p a # it's {{ v }}\n<# ' #> p {{ v }}", "<a><V>"),
    ('p @"\n{{ v }}\n"{{ v }}@\n"@ {{ v }}', '<V\n"V@><V>'),
    ("p {% for each in [v, v] %}{{ each }} {% endfor %}", "<V><V>"),
]
POWERSHELL_REFUSING = [
    ("p @'\n{{ v }}\n'@ {{ v }}", "<V><V>"),
    ('p "$(p {{ v }}){{ v }}"', "<<V>V>"),
]


def cases(always, sometimes, value, shell):
    for template, expected in always + sometimes:
        try:
            yield render_command(template, {"v": value}, shell), expected.replace("V", value)
        except FleetError:
            assert (template, expected) in sometimes and value != "plain"


@pytest.mark.parametrize("program", ["sh", "bash"])
@settings(max_examples=80, **SEEDED)
@given(value=VALUES)
@example(value="plain")
@example(value="Eé")
def test_a_value_arrives_exactly_in_posix_shells(program, tmp_path, value):
    need(program)
    commands, expected = zip(*cases(POSIX, DOCUMENTS, value, "posix"), strict=True)
    script = "X=x; p() { printf '<%s>' \"$@\"; }\n" + "\nprintf '\\0'\n".join(commands)
    done = subprocess.run([program, "-c", script], capture_output=True, cwd=tmp_path, input=b"")
    assert done.stderr == b""
    assert done.stdout.decode(errors="replace").split("\0") == list(expected)


def test_a_value_arrives_exactly_in_powershell(tmp_path):
    need("pwsh")
    wanted = {}

    @settings(max_examples=100, **SEEDED)
    @given(value=VALUES)
    @example(value="plain")
    def collect(value):
        wanted.update(cases(POWERSHELL, POWERSHELL_REFUSING, value, "powershell"))

    collect()
    (tmp_path / "commands.json").write_text(json.dumps(list(wanted)))
    driver = """
        $X = 'x'; function p { -join ($args | ForEach-Object { "<$_>" }) }
        Get-Content commands.json | ConvertFrom-Json | ForEach-Object {
            try { -join (Invoke-Expression $_) } catch { "$_" }
        } | ConvertTo-Json -EscapeHandling EscapeNonAscii
    """
    done = subprocess.run(["pwsh", "-NoProfile", "-c", driver], capture_output=True, cwd=tmp_path)
    printed = dict(zip(wanted, json.loads(done.stdout), strict=True))
    assert [(each, printed[each]) for each in wanted if printed[each] != wanted[each]] == []


@pytest.mark.parametrize(
    ("shell", "template", "value", "command"),
    [
        ("posix", "ls {{ v | raw }}", "-l *", "ls -l *"),
        ("posix", "{{ v }}", "a b", "'a b'"),
        ("posix", "echo ${#A} $(({{ v }} + 1))", 41, "echo ${#A} $((41 + 1))"),
        ("posix", "echo {{ v }}", True, "echo 'true'"),
        ("posix", "echo 'unfinished", "", "echo 'unfinished"),
        ("cmd", "type {{ v }}", "C:\\a.txt", "type C:\\a.txt"),
        ("cmd", "type {{ v }}", "a & b", 'type "a & b"'),
        ("cmd", "app {{ v }}", "", 'app ""'),
        ("cmd", "app %TEMP%\\{{ v }}", "a b\\", 'app %TEMP%"\\a b\\\\"'),
        ("cmd", 'app "x {{ v }}"', "a | b\\", 'app "x a | b\\\\"'),
        ("cmd", 'app "& echo " {{ v }}', "a b", 'app "& echo " "a b"'),
        ("cmd", "echo {{ v }}", "a b", "echo a b"),
    ],
)
def test_what_is_written(shell, template, value, command):
    assert render_command(template, {"v": value}, shell) == command


@pytest.mark.parametrize(
    ("shell", "template", "value"),
    [
        ("posix", "echo {{ v }}", "a\0"),
        ("posix", "echo {{ v | raw }}", "a\0"),
        ("posix", "echo {{ missing }}", ""),
        ("posix", "echo $(({{ v }}))", "a[1]"),
        ("posix", "(( {{ v }} ))", "010"),
        ("posix", "a[{{ v }}]=1", "b"),
        ("posix", "echo >&{{ v }}", "$a"),
        ("posix", "echo ${A:-{{ v }}}", "a"),
        ("posix", "echo $'{{ v }}'", "a"),
        ("posix", "echo $'\\'' {{ v }}", "a"),
        ("posix", 'echo "$(case a in a) echo {{ v }};; esac)"', "a"),
        ("posix", "cat <<{{ v }}\n", "a"),
        ("posix", "cat <<EOF\nE{{ v }}\nEOF", "OF"),
        ("posix", "{% filter upper %}{{ v }}{% endfilter %}", "a"),
        ("powershell", "app --% {{ v }}", "a"),
        ("powershell", "app 'a'{{ v }}", "a"),
        ("powershell", "<# {{ v }} #>", "a"),
        *[("cmd", 'app "{{ v }}"', value) for value in ("%A%", "!", '"', "a\nb")],
        ("cmd", "app %{{ v }}%", "A"),
        ("cmd", "echo {{ v }}>log", "2"),
        ("cmd", "app ^{{ v }}", "a"),
        ("cmd", "echo {{ v }}", "a & b"),
    ],
)
def test_what_cannot_be_exact_is_refused(shell, template, value):
    with pytest.raises(FleetError) as caught:
        render_command(template, {"v": value}, shell)
    assert caught.value.code == Code.BAD_REQUEST
