def test_a_quote_left_open_says_how_many_lines_did_not_run(cap, tmp_path):
    (rows := tmp_path / "rows.csv").write_text('text\nA b\n"C d\nE f\nG h\n')

    done = cap("need", "slug", "--id", "text/slugify", "--each", rows, "--no-acquire")

    assert (done.code, '"a-b"' in done.stdout, "the next 2 line(s), which did not run" in done.stdout) == (
        1,
        True,
        True,
    )
