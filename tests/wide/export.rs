//! The page in a real browser, and the workbook in a real spreadsheet program.

use serde_json::{Value, json};

use crate::common::trace_builder::{IR, Trace, recorded};
use crate::common::{CommandExt, Sandbox, parse_rows, real_source};

const HOSTILE: &str = "</script><script>document.title='run'</script><img src=x><!--";

/// Runs `script` in report.html once it is drawn, and gives what that returns.
fn in_browser(sandbox: &Sandbox, flags: &str, script: &str) -> Value {
    let probe = format!(
        "<script>(async () => {{
            const drawn = () => Promise.resolve();
            const all = (selector) => [...document.querySelectorAll(selector)];
            const texts = (selector) => all(selector).map((element) => element.textContent);
            const names = () => texts('[aria-label=Functions] td:first-child');
            await drawn();
            const result = await (async () => {{ {script} }})().catch(String);
            const bytes = new TextEncoder().encode(JSON.stringify(result));
            document.documentElement.dataset.result = JSON.stringify([...bytes]);
        }})()</script>"
    );
    sandbox.write("probed.html", sandbox.read("report.html") + &probe);
    let mut browser = sandbox.line(&format!(
        "chromium --headless --disable-gpu --disable-quic --no-first-run --disable-sync \
         --disable-background-networking --disable-component-update --dump-dom {flags}"
    ));
    let profile = Sandbox::new();
    browser.arg(format!("--user-data-dir={}", profile.root().display()));
    if rustix::process::geteuid().is_root() {
        browser.arg("--no-sandbox");
    }
    let page = browser.arg(format!("file://{}", sandbox.path("probed.html").display())).ok().stdout;
    let bytes = page.split("data-result=\"").nth(1).unwrap().split('"').next().unwrap();
    serde_json::from_slice(&serde_json::from_str::<Vec<u8>>(bytes).unwrap()).unwrap()
}

#[test]
fn the_page_sorts_searches_and_opens_timelines_and_names_stay_text() {
    let trace = Trace::new(HOSTILE, IR, &[(HOSTILE, 10), ("large", 500), ("small", 1)])
        .stage("Loops")
        .pass("Unroll", &[(HOSTILE, 300), ("small", 2)])
        .pass("Clean", &[(HOSTILE, 200)]);
    let machine = Trace::untimed("m", "machine instructions", &[("spilled", 3)]).fact("part", "m");
    let sandbox = recorded([trace, machine]);
    sandbox.passdelta("export r -o report.html").ok();
    let script = "
        const seen = { title: document.title, images: all('img').length, byChange: names() };
        seen.stageIsMarked = texts('.chart text').includes('Loops');
        all('[aria-label=Functions] th button').find((button) => button.textContent === 'End').click();
        seen.byEnd = names();
        const [search] = all('[aria-label=Functions] input');
        search.value = 'SCRIPT img';
        search.dispatchEvent(new Event('input'));
        seen.found = names();
        all('[aria-label=Functions] tr.link')[0].click();
        await drawn();
        seen.timeline = [texts('dialog[open] h2'), texts('dialog td:nth-child(3)'), texts('dialog text.jump')];
        all('nav button')[1].click();
        seen.otherUnit = [names(), texts('main th').includes('Time')];
        seen.requests = performance.getEntriesByType('resource').length;
        return seen;";
    let expected = json!({
        "title": format!("{HOSTILE} · passdelta"),
        "images": 0,
        "byChange": [HOSTILE, "small", "large"],
        "stageIsMarked": true,
        "byEnd": ["large", HOSTILE, "small"],
        "found": [HOSTILE],
        "timeline": [[HOSTILE], ["10", "300", "200"], ["Unroll +290", "Clean −100"]],
        "otherUnit": [["spilled"], false],
        "requests": 0,
    });
    assert_eq!(in_browser(&sandbox, "", script), expected);
}

#[test]
fn text_has_enough_contrast_in_light_and_dark() {
    let trace = Trace::new("a.c", IR, &[("f", 9), ("g", 9)]).pass("Pass", &[("f", 20), ("g", 1)]);
    let sandbox = recorded([trace]);
    sandbox.passdelta("export r -o report.html").ok();
    // Relative luminance and contrast, as WCAG defines them.
    let script = r"
        const linear = (value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
        const luminance = (color) => {
            const [red, green, blue] = color.match(/\d+/g).map((value) => linear(value / 255));
            return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
        };
        const paper = luminance(getComputedStyle(all('section')[0]).backgroundColor);
        const inks = all('section :is(td, span, button, small)').map((element) => luminance(getComputedStyle(element).color));
        return [paper > 0.5, Math.min(...inks.map((ink) => Math.max(ink / paper, paper / ink))) >= 4.5];";
    for (scheme, is_light) in [(0, false), (1, true)] {
        let flags = format!("--blink-settings=preferredColorScheme={scheme}");
        assert_eq!(in_browser(&sandbox, &flags, script), json!([is_light, true]));
    }
}

#[test]
fn the_page_for_sqlite_is_small_and_whole() {
    let sandbox = Sandbox::new();
    let source = real_source("sqlite").join("sqlite3.c");
    sandbox.passdelta("--record r -- clang-22 -O2 -c -emit-llvm").arg(source).ok();
    sandbox.passdelta("export r -o report.html").ok();
    assert!(sandbox.bytes("report.html").len() < 5_000_000);
    let script = "
        const { functions, all_functions } = data.units[0];
        const timelines = functions.filter((entry) => entry.timeline).length;
        return [names().length, all('.chart .line').length, timelines > 2000, timelines === all_functions];";
    assert_eq!(in_browser(&sandbox, "", script), json!([12, 1, true, true]));
}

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
