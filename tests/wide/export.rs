//! The workbook in a real spreadsheet program.

use crate::common::trace_builder::{IR, Trace, recorded};
use crate::common::{CommandExt, Sandbox, parse_rows};

/// One part of book.xlsx, which is a zip file.
fn part(sandbox: &Sandbox, name: &str) -> String {
    let script = "import sys, zipfile; sys.stdout.buffer.write(zipfile.ZipFile('book.xlsx').read(sys.argv[1]))";
    sandbox.command("python3").args(["-c", script, name]).ok().stdout
}

#[test]
fn libreoffice_reads_the_rows_of_the_csv_with_their_types() {
    let names = ["=1+1", "007", "a,\"b\" <é> 日本 _x0041_", "_Z1fi"];
    let trace = Trace::new("a.c", IR, &names.map(|name| (name, 30)));
    let sandbox = recorded([trace.pass("Unroll", &names.map(|name| (name, 140)))]);
    sandbox.passdelta("export r -o book.xlsx").ok();
    // Every sheet, with text quoted and numbers as they are stored.
    let filter = "csv:Text - txt - csv (StarCalc):44,34,76,1,,1033,true,true,false,false,false,-1";
    let profile = format!("-env:UserInstallation=file://{}", sandbox.path("profile").display());
    sandbox
        .command("soffice")
        .args([&profile, "--headless", "--convert-to", filter, "book.xlsx"])
        .ok();
    let sheet = sandbox.read("book-rows.csv");
    let expected = sandbox.passdelta("--stats-dump-all --raw-text r").ok().rows();
    assert_eq!(parse_rows(&sheet), expected);
    assert!(sheet.contains("\"Unroll\",1,366.67,30,140,1000,\"007\",110,"), "{sheet}");
    assert!(sandbox.read("book-passes.csv").contains("\"Unroll\",440,0,440,"));

    let totals = part(&sandbox, "xl/worksheets/sheet1.xml");
    assert!(
        ["state=\"frozen\"", "<autoFilter", "<drawing"]
            .iter()
            .all(|markup| totals.contains(markup))
    );
    assert!(part(&sandbox, "xl/charts/chart1.xml").contains("<c:v>560</c:v>"));
}
