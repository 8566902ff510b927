//! Compares two texts line by line. The texts need not be UTF-8, since sources are not always.

use std::ops::Range;

use imara_diff::{Algorithm, Diff, Hunk, InternedInput};

const CONTEXT: u32 = 3;

fn compare<'t>(old: &'t [u8], new: &'t [u8]) -> (InternedInput<&'t [u8]>, Diff) {
    let input = InternedInput::new(old, new);
    let mut diff = Diff::compute(Algorithm::Histogram, &input);
    diff.postprocess_lines(&input);
    (input, diff)
}

/// For each line that both texts have, its index in the old one and in the new one.
pub fn kept_lines(old: &str, new: &str) -> Vec<(usize, usize)> {
    let (input, diff) = compare(old.as_bytes(), new.as_bytes());
    let old_lines = (0..input.before.len()).filter(|&line| !diff.is_removed(line as u32));
    old_lines.zip((0..input.after.len()).filter(|&line| !diff.is_added(line as u32))).collect()
}

/// As `diff -u` spells it: an empty range is named by the line before it.
fn range_text(lines: &Range<u32>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => format!("{}", lines.start + 1),
        length => format!("{},{length}", lines.start + 1),
    }
}

/// The hunks of a unified diff, without the two lines that name the files.
pub fn unified(old: &[u8], new: &[u8]) -> Vec<u8> {
    let (input, diff) = compare(old, new);
    let (changes, mut text) = (diff.hunks().collect::<Vec<_>>(), Vec::new());
    let share_context =
        |first: &Hunk, next: &Hunk| next.before.start - first.before.end <= 2 * CONTEXT;
    for group in changes.chunk_by(share_context) {
        let (first, last) = (&group[0], &group[group.len() - 1]);
        let above = first.before.start.min(CONTEXT);
        let below = (input.before.len() as u32 - last.before.end).min(CONTEXT);
        let old_lines = first.before.start - above..last.before.end + below;
        let new_lines = first.after.start - above..last.after.end + below;
        text.extend(
            format!("@@ -{} +{} @@\n", range_text(&old_lines), range_text(&new_lines)).bytes(),
        );
        let mut write = |sign: u8, lines: Range<u32>| {
            let side = if sign == b'+' { &input.after } else { &input.before };
            for line in lines.map(|line| input.interner[side[line as usize]]) {
                text.push(sign);
                text.extend(line);
                if !line.ends_with(b"\n") {
                    text.extend(b"\n\\ No newline at end of file\n");
                }
            }
        };
        let mut written = old_lines.start;
        for change in group {
            write(b' ', written..change.before.start);
            write(b'-', change.before.clone());
            write(b'+', change.after.clone());
            written = change.before.end;
        }
        write(b' ', written..old_lines.end);
    }
    text
}

#[cfg(test)]
mod tests {
    /// The expected text is what GNU diff prints.
    #[test]
    fn hunks_are_those_of_diff() {
        let old = b"a\r\nb\nc\nd\ne\nf\ng\nh\n\xe9\nj\nk";
        let new = b"new\na\r\nb\nc\nd\ne\nf\ng\nh\n\xe9\nj\nK\n";
        let expected = b"@@ -1,3 +1,4 @@\n+new\n a\r\n b\n c\n@@ -8,4 +9,4 @@\n h\n \xe9\n j\n-k\n\\ No newline at end of file\n+K\n";
        assert_eq!(super::unified(old, new), expected);
        assert_eq!(super::unified(b"", b"a\n"), b"@@ -0,0 +1 @@\n+a\n");
    }
}
