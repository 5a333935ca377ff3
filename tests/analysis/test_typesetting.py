from casr_studio.analysis.typesetting import as_latex, as_markdown, as_text

ROWS = [["Name", "F1"], ["a_b|50% \\input{x}", "-1.0 ± 0.5"], ["", "7"]]


def test_text_aligns_numbers_to_the_right_and_drops_control_codes():
    assert as_text([["Name", "F1"], ["a\x1b", "100.0"]]) == "Name     F1\na     100.0"


def test_names_stay_text_in_markdown():
    assert r"| a\_b\|50% \\input{x} | -1.0 ± 0.5 |" in as_markdown(ROWS).splitlines()


def test_names_stay_text_in_latex():
    line = r"a\_b\textbar{}50\% \textbackslash{}input\{x\} & $-$1.0 $\pm$ 0.5 \\"

    assert line in as_latex(ROWS).splitlines()
