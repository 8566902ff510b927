//! Seeded changes to a make build with every kind of rule. After each, `--update` gives what a
//! recording from nothing gives, and is incomplete only if something was built unobserved.

use proptest::strategy::{Just, Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use crate::common::{CommandExt, Sandbox, seeded};
use crate::small_build::{assert_incomplete, summary};
use crate::updates::{assert_as_from_nothing, change, update};

#[derive(Clone, Copy, Debug)]
enum Change {
    Nothing,
    Edit,
    Add,
    Remove,
    EditAndBuildOneTarget,
    EditAndBuildUnobserved,
}

struct Project {
    compiler: &'static str,
    /// The version of each part, or `None` for one that is not in the build.
    parts: Vec<Option<u64>>,
}

impl Project {
    fn present(&self) -> Vec<usize> {
        (0..self.parts.len()).filter(|&part| self.parts[part].is_some()).collect()
    }

    /// Even parts go into an archive. Odd ones go into a shared library, and into an archive that
    /// nothing links.
    fn write(&self, sandbox: &Sandbox) {
        let (mut calls, mut objects) = (String::new(), [String::new(), String::new()]);
        for part in self.present() {
            let count = self.parts[part].unwrap() + 1;
            let body = format!("for (int i = 0; i < {count}; i++) p[i] += p[i + 1] * {part};");
            change(sandbox, &format!("p{part}.c"), format!("void part{part}(int *p) {{ {body} }}"));
            calls += &format!("void part{part}(int *); part{part}(p);");
            objects[part % 2] += &format!(" p{part}.o");
        }
        change(sandbox, "main.c", format!("int p[99]; int main(void) {{ {calls} }}"));
        let (compiler, [even, odd]) = (self.compiler, objects);
        let rules = format!(
            "all: app odd.a\n\
             app: main.o even.a libodd.so\n\t{compiler} main.o even.a -L. -lodd -o $@.tmp; mv $@.tmp $@; strip $@\n\
             even.a: main.c{even}\n\tar qc tmp.a{even}; ranlib tmp.a; mv tmp.a $@\n\
             odd.a: main.c{odd}\n\trm -f $@; ar rcs $@{odd}\n\
             libodd.so: main.c{odd}\n\t{compiler} -shared{odd} -o $@\n\
             %.o: %.c\n\t{compiler} -fPIC -c $< -o new.tmp && mv new.tmp $@\n"
        );
        change(sandbox, "Makefile", rules);
    }
}

fn follow_random_changes(compiler: &'static str, seed: u64) {
    let (sandbox, mut runner) = (Sandbox::new(), TestRunner::new(seeded(1)));
    let mut project = Project { compiler, parts: (0..4).map(Some).collect() };
    project.write(&sandbox);
    assert_eq!(update(&sandbox, "make -s").status, 0);
    use Change::*;
    let all = Just([Nothing, Edit, Add, Remove, EditAndBuildOneTarget, EditAndBuildUnobserved])
        .prop_shuffle();
    let orders: Vec<_> = (0..=seed).map(|_| all.new_tree(&mut runner).unwrap().current()).collect();
    for kind in orders[seed as usize] {
        let present = project.present();
        let part = present[(0..present.len()).new_tree(&mut runner).unwrap().current()];
        match kind {
            Nothing => {}
            Add => project.parts.push(Some(seed)),
            Remove => project.parts[part] = None,
            _ => project.parts[part] = project.parts[part].map(|version| version + 3),
        }
        project.write(&sandbox);
        let object = format!("p{part}.o");
        match kind {
            EditAndBuildOneTarget => {
                update(&sandbox, &format!("make -s {object}"));
                assert_eq!(summary(&sandbox, "kept")["complete"], true, "{compiler}");
            }
            EditAndBuildUnobserved => {
                sandbox.line(&format!("make -s {object}")).ok();
                for _ in 0..2 {
                    update(&sandbox, "make -s");
                    assert_incomplete(&sandbox, "kept", &object);
                }
                sandbox.line(&format!("rm {object}")).ok();
            }
            _ => {}
        }
        assert_eq!(update(&sandbox, "make -s").status, 0);
        assert_as_from_nothing(&sandbox, "make -s", &format!("{compiler}: {kind:?}"));
    }
}

#[test]
fn with_gcc() {
    follow_random_changes("gcc-12 -O2", 0);
}

#[test]
fn with_gcc_and_lto() {
    follow_random_changes("gcc-12 -O2 -flto", 1);
}

#[test]
fn with_clang() {
    follow_random_changes("clang-22 -O2", 2);
}

#[test]
fn with_clang_and_lto() {
    follow_random_changes("clang-22 -O2 -flto=thin -fuse-ld=lld -Qunused-arguments", 3);
}
