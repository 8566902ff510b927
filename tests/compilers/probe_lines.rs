//! The probes' own writer of lines, against Rust's formatting.

use crate::common::{CommandExt, Sandbox, names_in};

/// Writes each line of its input as a line of a trace.
const PROGRAM: &str = r#"
#include "line.h"
#include <iostream>
#include <sstream>
int main() {
  TraceFile file;
  fileOpen(&file);
  for (std::string text; std::getline(std::cin, text);) {
    Line line = lineStart(&file, 's');
    std::istringstream numbers(text.substr(1));
    for (int64_t number = 0; numbers >> number;)
      number < 0 ? lineSigned(&line, number) : lineNumber(&line, number);
    lineEnd(&line);
  }
  fileClose(&file);
}
"#;

#[test]
fn numbers_of_every_length_are_whole_across_the_end_of_the_buffer() {
    let around = |power: u32| [-1, 0, 1].map(|step| 10_i64.pow(power) + step);
    let mut numbers: Vec<_> =
        (0..19).flat_map(around).flat_map(|number| [number, -number]).collect();
    numbers.extend((0..100_000_000).step_by(9973));
    let line = |(first, length): (usize, usize)| {
        let fields = numbers.iter().cycle().skip(first).take(length);
        format!("s{}\n", fields.map(|number| format!(" {number}")).collect::<String>())
    };
    let expected: String = (0..1000).map(|index| (11 * index, index % 90)).map(line).collect();

    let sandbox = Sandbox::new();
    sandbox.write("main.cpp", PROGRAM);
    sandbox.write("lines", &expected);
    let headers = concat!("-I", env!("CARGO_MANIFEST_DIR"), "/src/native/probe");
    sandbox.line("g++ -std=c++17 -fsanitize=undefined main.cpp").arg(headers).ok();
    let run = sandbox.line("sh -c").arg("PASSDELTA_TRACE=t ./a.out <lines").ok();
    assert_eq!(run.stderr, "");
    let trace = names_in(sandbox.root()).into_iter().find(|name| name.ends_with(".done"));
    assert!(sandbox.read(trace.unwrap()) == expected);
}
