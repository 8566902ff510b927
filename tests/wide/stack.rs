//! Stack frames of real code on each target, and depths against runs under qemu.

use crate::common::stack_oracle::{assert_depth_matches_paint, compare_frames};
use crate::common::{CommandExt, Sandbox};

#[test]
fn the_frames_of_lua_equal_stack_usage() {
    let newlib = "-isystem /usr/include/newlib";
    // On Arm, GCC leaves out the registers that a function with variable arguments saves.
    let variadic = &["luaO_pushfstring"][..];
    for (compiler, return_address, differing) in [
        ("gcc -O2".to_owned(), 0, &[][..]),
        ("clang-22 -O2".to_owned(), 8, &[]),
        (
            "arm-none-eabi-gcc -Os -mcpu=cortex-m4 -mfloat-abi=hard -ffunction-sections".to_owned(),
            0,
            variadic,
        ),
        ("arm-none-eabi-gcc -Os -mcpu=cortex-m0".to_owned(), 0, variadic),
        ("arm-none-eabi-gcc -O2 -marm".to_owned(), 0, variadic),
        (format!("clang-22 --target=thumbv7em-none-eabihf -O2 {newlib}"), 0, &[]),
        (format!("clang-22 --target=thumbv6m-none-eabi -Oz {newlib}"), 0, &[]),
        (format!("aarch64-linux-gnu-gcc-12 -O2 {newlib}"), 0, &[]),
        (format!("riscv64-unknown-elf-gcc -Os -march=rv32imac -mabi=ilp32 {newlib}"), 0, &[]),
        (format!("clang-22 --target=riscv64 -Os -msave-restore {newlib}"), 0, &[]),
    ] {
        let sandbox = Sandbox::with_real_source("lua");
        sandbox
            .line(&format!("{compiler} -w -fstack-usage -c lstrlib.c lparser.c lobject.c ldo.c"))
            .ok();
        let (compared, found) = compare_frames(&sandbox, return_address);
        assert!(compared > 80 && found == differing, "{compiler}: {found:?} of {compared}");
    }
}

#[test]
fn the_deepest_path_is_what_a_run_under_qemu_uses() {
    for (compiler, runner) in [
        ("arm-none-eabi-gcc -Os -mcpu=cortex-m4 -mthumb", "qemu-arm"),
        ("arm-none-eabi-gcc -O2 -mcpu=cortex-m0 -mthumb", "qemu-arm"),
        ("clang-22 -O2 --target=armv7a-none-eabi -fuse-ld=lld", "qemu-arm"),
        ("aarch64-linux-gnu-gcc-12 -O2", "qemu-aarch64"),
        ("riscv64-unknown-elf-gcc -Os -march=rv32imac -mabi=ilp32 -mno-relax", "qemu-riscv32"),
        ("clang-22 -O2 --target=riscv64 -fuse-ld=lld", "qemu-riscv64"),
    ] {
        assert_depth_matches_paint(compiler, runner);
    }
}
