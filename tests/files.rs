//! Reading and writing files.

use std::io::Write;

use crate::sandbox::{Ran, Sandbox, sorted, table};

crate::trials![
    csv_as_people_save_it_gives_the_clean_result,
    json_as_people_save_it_gives_the_clean_result,
    runs_of_like_json_lines_are_read_as_single_lines_are,
    bad_data_is_named_with_its_line_and_column,
    numbers_with_separators_need_the_option,
    ignored_parse_errors_are_counted_and_reported,
    records_may_span_any_number_of_chunks,
    a_record_past_the_limit_is_refused,
    each_file_of_a_directory_has_its_own_header_and_watermark,
    a_named_pipe_is_read_until_its_writer_leaves,
    what_is_written_reads_back_unchanged,
    one_file_gets_one_header_and_is_added_to,
    a_failed_insert_leaves_the_table_as_it_was,
    a_table_can_be_overwritten_from_itself,
    datagen_keeps_to_its_options,
    raw_text_keeps_to_its_charset,
];

const COLUMNS: &str = "id INT, item_name STRING, due DATE";
const CLEAN: [&str; 3] = ["id\titem_name\tdue", "1\tphở, bò\t2024-01-31", "2\t차\t\\N"];

/// Reads a file whole, and in chunks of a few bytes. The two must agree.
fn read(name: &str, content: impl AsRef<[u8]>, columns: &str, options: &str) -> Ran {
    let (sandbox, query) = (Sandbox::new(), table(columns, name, options) + "SELECT * FROM t");
    sandbox.write(name, content);
    let whole = sandbox.sql(&query);
    let pieces = sandbox.pipe(&["-o", "tsv", "-D", "weir.source.chunk-bytes=5"], &query);
    assert_eq!((whole.status, &whole.stderr), (pieces.status, &pieces.stderr));
    assert!(whole.status != Some(0) || whole.stdout == pieces.stdout, "{whole:?} {pieces:?}");
    whole
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn csv_as_people_save_it_gives_the_clean_result() {
    let files = [
        "1,\"phở, bò\",2024-01-31\n2,차,\n",
        "\u{feff}id,item_name,due\r\n1,\"phở, bò\",2024-01-31\r\n2,차,NA",
        "id,item_name,due\r1,\"phở, bò\",2024/1/31\r2,차,N/A\r",
        "Due, Item Name ,extra,ID\n31 Jan 2024,\"phở, bò\",x, 1 \n\n,차,y,2.0\n\n",
        "Orders,,\nas of today\n\nid,item_name,due\n\"1\",\"phở, bò\",\"Jan 31, 2024\"\n2,\"차\",\"\"\n",
        "sep=;\nid;item_name;due\n1;phở, bò;2024.01.31\n2;차;null\n",
        "1\tphở, bò\t2024-01-31 00:00:00\n2\t차\t\\N\n",
        "id|item_name|due|\n1|phở, bò|2024-01-31|\n2|차||\n",
    ];
    for file in files {
        assert_eq!(read("t.csv", file, COLUMNS, "").lines(), CLEAN, "{file}");
    }
    assert_eq!(read("t.csv", utf16(files[3]), COLUMNS, "").lines(), CLEAN);
    assert_eq!(read("t.csv", b"2,\xc2\xf7,\n", COLUMNS, "'encoding' = 'EUC-KR'").lines()[1], CLEAN[2]);
    assert_eq!(read("t.csv", "", COLUMNS, "").lines(), CLEAN[..1]);
    assert_eq!(read("t.csv", "n\n1\n\n2\n", "n INT", "").lines(), ["n", "1", "\\N", "2"]);
}

fn json_as_people_save_it_gives_the_clean_result() {
    let (first, second) =
        (r#"{"id": 1, "item_name": "phở, bò", "due": "2024-01-31"}"#, r#"{"item_name": "\ucc28", "id": "2"}"#);
    let pretty = format!("[\n{},\n{second}\n]\n", first.replace(", \"", ",\n  \""));
    for file in [
        format!("{first}\n{second}"),
        format!("\u{feff}\r\n{first}\r\n\r\n{second}\r\n"),
        format!("[{first},{second}]"),
        pretty.clone(),
    ] {
        assert_eq!(read("t.json", &file, COLUMNS, "").lines(), CLEAN, "{file}");
    }
    assert_eq!(read("t.json", utf16(&pretty), COLUMNS, "").lines(), CLEAN);
}

/// A chunk of a few lines is too short for a run, so it shows what the general parser makes of them.
fn runs_of_like_json_lines_are_read_as_single_lines_are() {
    let odd = r#"null|true|-0|01|1e2|1.|-|2.50|12345678901234567|3000000000|""|"7"|"a\"b"|"\u00e9"|"\x"|"é	"| 5|[1, {"a": 2}]|nul|"2024-02-30 10:00:00"|1,"n":2|1}|"open"#;
    let (odd, sandbox): (Vec<&str>, _) = (odd.split('|').collect(), Sandbox::new());
    let columns = "n INT, d DECIMAL(9, 2), f DOUBLE, s STRING, b BOOLEAN, ts TIMESTAMP(3), absent INT";
    for (seed, line_end) in (0..).zip(["\n", "\r\n", "\r", " \n"]) {
        let mut random = fastrand::Rng::with_seed(seed);
        let line = |row: i64| {
            let [n, d, f, s, b, ts, unread] = [
                (row - 99).to_string(),
                format!("{row}.5"),
                format!("-0.{row}"),
                format!("\"{}\"", "é".repeat(row as usize % 40)),
                (row % 3 == 0).to_string(),
                format!("\"2024-02-03 10:{:02}:07.25\"", row / 50 % 60),
                row.to_string(),
            ]
            .map(|usual| if random.usize(..150) == 0 { odd[random.usize(..odd.len())].into() } else { usual });
            let key = if row / 700 == 1 { "moved" } else { "a key of more than sixteen bytes" };
            format!(r#"{{"n":{n},"d":{d}, "f": {f},"{key}":{unread},"s":{s},"b":{b},"ts":{ts}}}{line_end}"#)
        };
        let text: String = (0..4000).map(line).collect();
        sandbox.write("t.json", if seed % 3 == 0 { text.trim_end() } else { &text });
        for lenient in [true, false] {
            let declared =
                table(columns, "t.json", &format!("'format' = 'json', 'json.ignore-parse-errors' = '{lenient}'"));
            let [in_runs, singly] = [1 << 16, 500].map(|bytes| {
                sandbox.sql(&format!("SET 'weir.source.chunk-bytes' = '{bytes}';\n{declared} SELECT * FROM t"))
            });
            assert_eq!((in_runs.status, &in_runs.stderr), (Some(i32::from(!lenient)), &singly.stderr));
            assert!(!lenient || in_runs.stdout == singly.stdout && singly.stdout.lines().count() > 3800, "seed {seed}");
        }
    }
}

fn bad_data_is_named_with_its_line_and_column() {
    let deep = format!("{{\"x\": {}{}}}", "[".repeat(5000), "]".repeat(5000));
    let faults: [(&str, &[u8], &[&str]); _] = [
        ("t.csv", "1,\"a\nb\",\n2,차,soon\n".as_bytes(), &["t.csv:3:5", "column `due` is DATE", "'soon'"]),
        ("t.csv", b"1,a,\n12.9,b,\n", &["t.csv:2:1", "'12.9'"]),
        ("t.csv", b"1,a,03/04/2024\n", &["t.csv:1:5", "TO_DATE"]),
        ("t.csv", b"No,Thing,When\n1,a,\n", &["t.csv:1:1", "csv.ignore-first-line"]),
        ("t.csv", b"1,a,\n2,b\n", &["t.csv:2:1", "2 cells", "3 columns"]),
        ("t.csv", b"1,a,\n2,\"b,\n3,c,\n", &["t.csv:2:3", "never closed"]),
        ("t.csv", b"1,a,\n2,\"b,\n3,\"c\",\n", &["t.csv:2:3", "after its closing quote"]),
        ("t.csv", b"1,a,\n2,caf\xe9,\n", &["t.csv:2:6", "'encoding'"]),
        ("t.json", b"{\"id\": 1}\n{\"id\": [2]}\n", &["t.json:2:8", "column `id` is INT"]),
        ("t.json", b"{\"id\": 1}\n{\"id\": \n{\"id\": 3}\n", &["t.json:2:", "not valid JSON"]),
        ("t.json", b"{\n\"id\": 1\n}\n{\n\"id\": 2\n", &["t.json:4:1", "never ends"]),
        ("t.json", b"7\n", &["t.json:1:1", "must be a JSON object"]),
        ("t.json", deep.as_bytes(), &["t.json:1:", "recursion"]),
    ];
    for (name, content, fragments) in faults {
        read(name, content, COLUMNS, "").fails_with(fragments);
    }
    read("t.csv", "2024-01-01\n\n", "ts TIMESTAMP(3), WATERMARK FOR ts AS ts", "")
        .fails_with(&["t.csv:2", "`ts` is NULL"]);
}

fn numbers_with_separators_need_the_option() {
    let (columns, file) = ("a STRING, n DECIMAL(8, 2)", "a;n\nx;1.234,5\ny;0,25\n");
    read("t.csv", file, columns, "").fails_with(&["t.csv:2:3", "csv.decimal-separator"]);
    assert_eq!(read("t.csv", file, columns, "'csv.decimal-separator' = ','").lines()[1..], ["x\t1234.50", "y\t0.25"]);
    read("t.csv", "x;1.5\n", columns, "'csv.decimal-separator' = ','").fails_with(&["'1.5'"]);
}

fn ignored_parse_errors_are_counted_and_reported() {
    let ran = read("t.csv", "1,a,\nx,b,never\n3,c,,extra\n", COLUMNS, "'csv.ignore-parse-errors' = 'true'");
    assert_eq!(ran.lines()[1..], ["1\ta\t\\N", "\\N\tb\t\\N"]);
    assert!(
        ran.stderr.contains("skipped 1 row and read 2 values as NULL") && ran.stderr.contains("t.csv:2:1"),
        "{}",
        ran.stderr
    );
    let ran = read("t.json", "{\"id\":\n{\"id\": 2}\n{\"id\": 3}\n", "id INT", "'json.ignore-parse-errors' = 'true'");
    assert_eq!(ran.lines()[1..], ["2", "3"]);
    assert!(ran.stderr.contains("skipped 1 row"), "{}", ran.stderr);
}

fn records_may_span_any_number_of_chunks() {
    // Inside the quotes are lines that look like rows, which is what a worker's guess gets wrong.
    let note = |id: usize| "7,decoy\n".repeat(id % 9) + "\"\"";
    let file: String = (0..300).map(|id| format!("{id},\"{}\"\n", note(id))).collect();
    let expected: Vec<String> =
        (0..300).map(|id| format!("{id}\t{}", note(id).replace('\n', "\\n").replace("\"\"", "\""))).collect();
    assert_eq!(read("t.csv", file, "id INT, note STRING", "").lines()[1..], expected);
}

fn a_record_past_the_limit_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", format!("1,a\n2,{}\n", "b".repeat(65 << 20)));
    sandbox
        .sql(&(table("id INT, s STRING", "t.csv", "") + "SELECT id FROM t"))
        .fails_with(&["t.csv:2", "longer than 64 MB"]);
}

fn each_file_of_a_directory_has_its_own_header_and_watermark() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a.csv", "n,ts\n1,2026-01-05 00:00:00\n");
    sandbox.write("in/deeper/b.csv", "ts;n\n2026-01-01 00:00:00;2\n");
    sandbox.write("in/_SUCCESS", "not a row");
    let declared = table("n INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts", "in", "'format' = 'csv'");
    let ran = sandbox.sql(
        &(declared
            + "SELECT SUM(n) FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' DAY) GROUP BY window_start, window_end"),
    );
    assert_eq!((&ran.lines()[1..], ran.stderr.as_str()), (&["2", "1"][..], ""));
}

fn a_named_pipe_is_read_until_its_writer_leaves() {
    let sandbox = Sandbox::new();
    let pipe = sandbox.path().join("feed");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let child = sandbox
        .command(&["-o", "tsv", "-c", &(table("n INT", "feed", "'format' = 'json'") + "SELECT n FROM t")])
        .spawn()
        .unwrap();
    std::fs::File::create(pipe).unwrap().write_all(b"{\"n\": 1}\n{\"n\": 2}").unwrap();
    assert_eq!(Ran::of(child).lines(), ["n", "1", "2"]);
}

fn what_is_written_reads_back_unchanged() {
    let rows = "SELECT * FROM (VALUES \
        (U&'a,\"b\"\\000A c', -1.5e-9, 100.00, TIMESTAMP '1969-12-31 23:59:59.120', TO_TIMESTAMP_LTZ(5, 3), x'00ff', ARRAY[1, 2], TRUE), \
        ('', 0e0, -0.05, TIMESTAMP '2024-01-01 00:00:00.000', TO_TIMESTAMP_LTZ(0, 3), x'0102', ARRAY[3], FALSE), \
        (NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL))";
    let zone = "SET 'table.local-time-zone' = 'Asia/Seoul';";
    let expected = Sandbox::new().sql(&format!("{zone}{rows}"));
    for options in [
        "'path' = 'o.csv', 'csv.null-literal' = ''",
        "'path' = 'o.tsv', 'csv.null-literal' = 'NIL'",
        "'path' = 'o', 'format' = 'json'",
    ] {
        let ran = Sandbox::new().sql(&format!(
            "{zone} CREATE TABLE o WITH ('connector' = 'filesystem', {options}) AS {rows}; SELECT * FROM o"
        ));
        assert_eq!(ran.lines(), expected.lines(), "{options}");
    }
}

fn one_file_gets_one_header_and_is_added_to() {
    let (sandbox, declared) = (Sandbox::new(), table("n INT, s STRING", "new/o.csv", ""));
    sandbox.sql(&format!("{declared} INSERT INTO t VALUES (1, 'a'); INSERT INTO t VALUES (2, 'b,c')")).lines();
    assert_eq!(sandbox.read("new/o.csv"), "n,s\n1,a\n2,\"b,c\"\n");
    sandbox.write("new/o.csv", "n,s\n1,a");
    sandbox.sql(&format!("{declared} INSERT INTO t VALUES (2, 'b')")).lines();
    assert_eq!(sandbox.read("new/o.csv"), "n,s\n1,a\n2,b\n");
    sandbox.write("new/o.csv", "s,n\na,1\n");
    sandbox.sql(&format!("{declared} INSERT INTO t VALUES (2, 'b')")).fails_with(&["other columns"]);
}

fn a_failed_insert_leaves_the_table_as_it_was() {
    let sandbox = Sandbox::new();
    let numbers = "CREATE TABLE g (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '100000000', \
        'fields.n.kind' = 'sequence', 'fields.n.start' = '-50000', 'fields.n.end' = '0');";
    sandbox.write("o.csv", "n\n1\n");
    for (path, verb) in [("o.csv", "INTO"), ("o.csv", "OVERWRITE"), ("made/here", "INTO")] {
        let declared = table("n INT", path, "'format' = 'csv'");
        sandbox
            .sql(&format!("{numbers}{declared} INSERT {verb} t SELECT 1 / n FROM g"))
            .fails_with(&["division by zero"]);
        assert_eq!(sandbox.read("o.csv"), "n\n1\n");
        assert_eq!(sandbox.path().read_dir().unwrap().count(), 1);
    }
}

fn a_table_can_be_overwritten_from_itself() {
    for path in ["o.csv", "folder"] {
        let script = "INSERT INTO t VALUES (1); INSERT INTO t SELECT n + 1 FROM t; INSERT OVERWRITE t SELECT n * 10 FROM t; SELECT * FROM t";
        let ran = Sandbox::new().sql(&(table("n INT", path, "'format' = 'csv'") + script));
        assert_eq!(sorted(&ran.lines()[1..]), ["10", "20"]);
    }
}

fn datagen_keeps_to_its_options() {
    let ran = Sandbox::new().sql(
        "CREATE TABLE g (i INT, d DECIMAL(4, 1), s STRING, r ROW<x DOUBLE>, a ARRAY<TINYINT>, ts TIMESTAMP_LTZ(3), p AS PROCTIME())
         WITH ('connector' = 'datagen', 'number-of-rows' = '2000', 'rows-per-second' = '1000000',
           'fields.i.min' = '-1', 'fields.i.max' = '1', 'fields.i.null-rate' = '0.5', 'fields.d.min' = '0.1', 'fields.d.max' = '0.2',
           'fields.s.length' = '3', 'fields.s.var-len' = 'true', 'fields.r.x.min' = '5', 'fields.r.x.max' = '6',
           'fields.a.length' = '2', 'fields.ts.max-past' = '1 h');
         SELECT COUNT(*), COUNT(i) BETWEEN 800 AND 1200, MIN(i), MAX(i), MIN(d), MAX(d), MIN(CHAR_LENGTH(s)), MAX(CHAR_LENGTH(s)),
           MIN(FLOOR(r.x)), MAX(FLOOR(r.x)), MIN(CARDINALITY(a)), MAX(TIMESTAMPDIFF(MINUTE, ts, p)) BETWEEN 55 AND 61 FROM g",
    );
    assert_eq!(ran.lines()[1], "2000\tTRUE\t-1\t1\t0.1\t0.2\t1\t3\t5.0\t5.0\t2\tTRUE");
}

fn raw_text_keeps_to_its_charset() {
    let options = |charset: &str| format!("'format' = 'raw', 'raw.charset' = '{charset}'");
    let bytes = b"\x80\xe9\n";
    assert_eq!(read("t", bytes, "s STRING", &options("ISO-8859-1")).lines()[1], "\u{80}é");
    assert_eq!(read("t", bytes, "s STRING", &options("windows-1252")).lines()[1], "€é");
    read("t", bytes, "s STRING", &options("US-ASCII")).fails_with(&["not valid US-ASCII"]);
    let insert = table("s STRING", "o", &options("ISO-8859-1")) + "INSERT INTO t VALUES ('€')";
    Sandbox::new().sql(&insert).fails_with(&["ISO-8859-1 cannot hold"]);
}
