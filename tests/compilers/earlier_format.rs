//! `try` and `--update` on a recording of format 2, which an earlier release made.

use serde_json::Value;

use crate::common::{CommandExt, Sandbox, names_in};
use crate::reruns::real_size;
use crate::small_build::{module_names, summary};

/// The folder in which the fixture was recorded.
const RECORDED_IN: &str = "/tmp/project";

/// Builds the fixture's project, and makes the recording speak of that build's paths and checksums.
fn recorded_here() -> Sandbox {
    let sandbox = Sandbox::with_fixture("recordings/v2-make");
    sandbox.line("make -s").ok();
    for name in names_in(sandbox.path("kept")).iter().map(|name| format!("kept/{name}")) {
        let text = String::from_utf8(zstd::decode_all(&*sandbox.bytes(&name)).unwrap()).unwrap();
        let mut text = text.replace(RECORDED_IN, sandbox.root().to_str().unwrap());
        if let Some(json) = text.strip_prefix("passdelta-steps 1\n") {
            let mut commands: Vec<Value> = serde_json::from_str(json).unwrap();
            for output in commands.iter_mut().map(|command| &mut command["outputs"][0]) {
                let (bytes, mut crc) =
                    (sandbox.bytes(output["path"].as_str().unwrap()), flate2::Crc::new());
                crc.update(&bytes);
                output["content"]["length"] = bytes.len().into();
                output["content"]["checksum"] = crc.sum().into();
            }
            text = format!("passdelta-steps 1\n{}\n", Value::from(commands));
        }
        sandbox.write(&name, zstd::encode_all(text.as_bytes(), 1).unwrap());
    }
    sandbox
}

#[test]
fn it_can_be_tried_and_updated() {
    let sandbox = recorded_here();
    let modules = module_names(&sandbox, "kept");
    let tried = || sandbox.passdelta("try kept --yes --json --flags=-O0").ok().json();
    let first = tried();
    sandbox.passdelta("--record kept --update -- make -s").ok().assert_says("nothing was compiled");
    assert_eq!(tried()["bytes"], first["bytes"]);

    sandbox.line("rm a.o").ok();
    sandbox.passdelta("--record kept --update -- make -s").ok().assert_says("2 modules stayed");
    assert_eq!(summary(&sandbox, "kept")["complete"], true);
    assert_eq!(module_names(&sandbox, "kept"), modules);
    let last = tried();
    assert_eq!(last["bytes"], first["bytes"]);
    assert_eq!(last["exact"], true);
    assert_eq!(last["bytes"]["new"], real_size(&sandbox, "make -sB", "-O0", "app"));
}
