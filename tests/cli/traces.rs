//! Small traces, written by hand to the documented format.

/// A module whose function `f` has these blocks and instructions: first at the baseline, then
/// after passes `p1`, `p2` and so on. Half of its instructions, rounded down, are `add`. A second
/// function, `_ZN2ns5otherEi`, keeps 10 blocks and 1,000 instructions throughout.
pub fn trace(module: &str, sizes: &[(u64, u64)]) -> String {
    let mut text = format!(
        "passdelta-trace 1\nh name {module}\nh unit things\nh capture opcodes\n\
         F f\nF _ZN2ns5otherEi\nO add\nT stage\ng 0\ns 1 10 1000\n"
    );
    for (number, (blocks, instructions)) in sizes.iter().enumerate() {
        let pass = if number == 0 { "(input)".to_owned() } else { format!("p{number}") };
        let adds =
            if *instructions > 1 { format!(" 0 {}", instructions / 2) } else { String::new() };
        text += &format!("P {pass}\ns 0 {blocks} {instructions}{adds}\np {number} {number}00\n");
    }
    text + "e\n"
}
