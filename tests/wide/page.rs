//! The HTML pages in a real browser, from `file://`.

use serde_json::{Value, json};

use crate::common::trace_builder::{IR, Trace, record, recorded};
use crate::common::{CommandExt, Sandbox, real_source};

const HOSTILE: &str = "</script><script>document.title='run'</script><img src=x><!--";

pub fn in_browser(sandbox: &Sandbox, flags: &str, script: &str) -> Value {
    at_address(sandbox, flags, "", script)
}

/// Runs `script` in report.html once it is drawn, and gives what that returns.
pub fn at_address(sandbox: &Sandbox, flags: &str, address: &str, script: &str) -> Value {
    let probe = format!(
        "<script>(async () => {{
            const drawn = () => Promise.resolve();
            const all = (selector) => [...document.querySelectorAll(selector)];
            const texts = (selector) => all(selector).map((element) => element.textContent);
            const names = () => texts('[aria-label=Functions] td:first-child');
            const row = (card, name) => all(`[aria-label='${{card}}'] tbody tr`).find((at) => at.cells[0].textContent === name);
            const choose = (label, value) => {{
                const [menu] = all(`select[aria-label='${{label}}']`);
                menu.focus();
                menu.value = value;
                menu.dispatchEvent(new Event('change'));
            }};
            const back = () => new Promise((done) => (addEventListener('popstate', done, {{ once: true }}), history.back()));
            const tile = (label) => all('main .tile').find((at) => at.firstChild.textContent === label)?.children[1].textContent;
            const cells = (rows) => all(rows).map((line) => [...line.cells].map((cell) => cell.textContent));
            await drawn();
            const result = await (async () => {{ {script} }})().catch(String);
            const bytes = new TextEncoder().encode(JSON.stringify(result));
            document.documentElement.dataset.result = JSON.stringify([...bytes]);
        }})()</script>"
    );
    sandbox.write("probed.html", sandbox.read("report.html") + &probe);
    let mut browser = sandbox.line(&format!(
        "chromium --headless --disable-gpu --disable-quic --no-first-run --disable-sync \
         --disable-background-networking --disable-component-update --virtual-time-budget=9000 --dump-dom {flags}"
    ));
    let profile = Sandbox::new();
    browser.arg(format!("--user-data-dir={}", profile.root().display()));
    if rustix::process::geteuid().is_root() {
        browser.arg("--no-sandbox");
    }
    let page = browser
        .arg(format!("file://{}{address}", sandbox.path("probed.html").display()))
        .ok()
        .stdout;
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
        all('dialog button')[0].click();
        all('nav button')[1].click();
        seen.otherUnit = [names(), texts('[aria-label=Functions] th').includes('CPU')];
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

/// Two files of Lua, with all that a panel can show.
pub fn lua_report() -> Sandbox {
    let sandbox = Sandbox::with_real_source("lua");
    sandbox.passdelta("--record r --stats-inlining --stats-lost-variables -- clang-22 -O2 -g -c ltable.c lgc.c").ok();
    sandbox.passdelta("export r -o report.html").ok();
    sandbox
}

#[test]
fn the_address_holds_the_view() {
    let sandbox = lua_report();
    let look = "const look = async () => (await drawn(), [all('select').map((at) => at.value), texts('main .chart text.jump'), names(), texts('dialog[open] header h2')]);";
    let script = format!(
        "{look} const first = await look();
        choose('Module', 'ltable.c');
        const second = await look();
        const keepsFocus = document.activeElement.getAttribute('aria-label');
        await back();
        const isBack = JSON.stringify(await look()) === JSON.stringify(first) && String(first[1]) !== String(second[1]);
        choose('Narrow to', 'ltable.c');
        const [search] = all('[aria-label=Functions] input');
        search.value = 'luah_get';
        search.dispatchEvent(new Event('input'));
        row('Functions', 'luaH_get').click();
        const [address, last] = [location.hash, await look()];
        await back();
        return {{ isBack, keepsFocus, address, last, isClosed: !all('dialog[open]').length }};"
    );
    let seen = in_browser(&sandbox, "", &script);
    assert_eq!(
        [&seen["isBack"], &seen["isClosed"], &seen["keepsFocus"]],
        [&json!(true), &json!(true), &json!("Module")],
        "{seen}"
    );
    assert_eq!([&seen["last"][2][0], &seen["last"][3][0]], ["luaH_get"; 2]);
    assert_eq!(
        at_address(
            &sandbox,
            "",
            seen["address"].as_str().unwrap(),
            &format!("{look} return look();")
        ),
        seen["last"]
    );
}

#[test]
fn passes_modules_and_runs_lead_to_their_functions() {
    let sandbox = lua_report();
    let rows = sandbox.passdelta("--stats-dump-all r").ok().rows();
    let changed =
        rows.iter().filter(|row| row.is("function", "inst") && row.transform == "SROAPass");
    let changed: std::collections::HashSet<_> =
        changed.map(|row| (&row.module, &row.symbol)).collect();
    let shown = sandbox.passdelta("show r luaH_resize").ok().stdout;
    let steps = shown.lines().filter(|line| line.contains('█')).count();
    let bytes = sandbox.passdelta("summary r --json").ok().json()["bytes"]["bytes"].take();
    let script = "
        const seen = { contents: texts('.contents a'), mapped: data.bytes.leaves.reduce((sum, at) => sum + at.bytes, 0) };
        seen.isColoured = texts('[aria-label=\"Map of bytes\"] .legend span').includes('InlinerPass') && all('.leaf').length > 30;
        seen.phases = all('.phases span').slice(0, 3).map((at) => at.title);
        row('Passes', 'SROAPass').click();
        seen.byPass = texts('[aria-label=Functions] p')[0];
        all('[aria-label=Functions] p button')[0].click();
        choose('Narrow to', 'ltable.c');
        seen.strangers = texts('main td').filter((at) => /^luaC_|^lgc/.test(at) && at !== 'luaC_barrierback_' && at !== 'luaC_newobj');
        all('[aria-label=\"Slowest runs\"] tbody tr').find((at) => /^\\w+$/.test(at.cells[0].textContent)).click();
        seen.opensRun = all('dialog[open]').length;
        openFunction(findFunction(data.units[0], 'luaH_resize'));
        seen.panel = [texts('dialog .tile small')[0], texts('dialog h2').slice(1), all('dialog tbody').map((at) => at.querySelectorAll('tr:not(.heading)').length)];
        dialog.firstChild.dispatchEvent(new Event('pointerdown', { bubbles: true }));
        dialog.click();
        seen.staysOpen = dialog.open;
        return seen;";
    let seen = in_browser(&sandbox, "", script);
    assert_eq!(seen["mapped"], bytes, "{seen}");
    assert!(
        seen["byPass"]
            .as_str()
            .unwrap()
            .starts_with(&format!("SROAPass changed {} functions", changed.len())),
        "{seen}"
    );
    assert_eq!(seen["phases"], json!(["Front end", "Optimizer", "Code generation"]));
    assert!(
        ["Map of bytes", "Time", "Functions"]
            .iter()
            .all(|title| seen["contents"].as_array().unwrap().contains(&json!(title)))
    );
    assert_eq!(
        json!([seen["isColoured"], seen["strangers"], seen["opensRun"], seen["staysOpen"]]),
        json!([true, [], 1, true])
    );
    assert_eq!(
        json!([seen["panel"][0], seen["panel"][1]]),
        json!(["Bytes", ["Inlined callees", "Lost variables"]])
    );
    assert!(
        seen["panel"][2][0].as_u64().unwrap() == steps as u64
            && seen["panel"][2][1].as_u64().unwrap() > 3,
        "{seen}"
    );
}

#[test]
fn at_390_pixels_a_name_and_its_figure_are_both_seen_and_no_labels_overlap() {
    let sandbox = lua_report();
    // A headless window cannot be this narrow, but a frame can.
    let script = "
        const frame = Object.assign(document.createElement('iframe'), { srcdoc: document.documentElement.outerHTML.split('<script>(async')[0] });
        frame.style = 'width: 390px; height: 800px; border: 0';
        await new Promise((done) => ((frame.onload = done), document.body.append(frame)));
        const boxes = (selector) => [...frame.contentDocument.querySelectorAll(selector)].map((at) => at.getBoundingClientRect());
        const labels = boxes('.chart text');
        const overlap = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
        return [
            boxes('th:nth-child(2)').length > 8 && labels.length > 5,
            boxes('th:nth-child(2)').filter((box) => box.right > 390).length,
            frame.contentDocument.documentElement.scrollWidth <= 390,
            labels.some((a) => labels.some((b) => overlap(a, b))),
        ];";
    assert_eq!(in_browser(&sandbox, "", script), json!([true, 0, true, false]));
}

#[test]
fn a_search_sees_only_names_and_says_when_the_list_is_cut() {
    let many: Vec<_> = (0..20_010).map(|at| format!("get{at}")).collect();
    let mut sizes: Vec<_> = many.iter().map(|name| (&**name, 9)).collect();
    sizes.extend([("get", 10), ("_Z3puti", 50)]);
    let sandbox =
        recorded([Trace::new("a.c", IR, &sizes).pass("Forget", &[("_Z3puti", 90), ("get7", 30)])]);
    sandbox.passdelta("export r -o report.html").ok();
    let script = "
        const [search] = all('[aria-label=Functions] input');
        const find = (words) => ((search.value = words), search.dispatchEvent(new Event('input')), names());
        return [find('get')[0], find('_Z3'), find('Forget'), texts('[aria-label=Functions] > small')];";
    let cut = "The page has only the 20,000 largest of 20,012 functions.";
    assert_eq!(in_browser(&sandbox, "", script), json!(["get", [], [], [cut]]));
}

#[test]
fn diff_writes_a_page_too() {
    let sandbox = Sandbox::new();
    let start = || Trace::new("a.c", IR, &[(HOSTILE, 10), ("other", 9)]);
    record(&sandbox, "old", [start().finished()]);
    record(
        &sandbox,
        "new",
        [start().pass("Unroll", &[(HOSTILE, 50)]).pass("Fold", &[("other", 2)]).finished()],
    );
    sandbox.passdelta("diff old new --html report.html").ok();
    let script = "
        const functions = () => texts('[aria-label^=Functions] td:first-child');
        const before = functions();
        row('Passes, in LLVM IR instructions', 'Fold').click();
        return [before, functions(), texts('.tile strong'), all('img').length, document.title];";
    assert_eq!(
        in_browser(&sandbox, "", script),
        json!([[HOSTILE, "other"], ["other"], ["+33 (+173.7%)"], 0, "old → new · passdelta"])
    );
}
