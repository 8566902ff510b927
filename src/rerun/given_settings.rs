//! What the `--flags` and `--setting` of `try` ask for.

use anyhow::{Context, Result, bail, ensure};

use super::edits::manifest;
use super::plan::Plan;

#[derive(Default)]
pub struct GivenSettings {
    pub flags: Vec<String>,
    pub profile_lines: Vec<String>,
}

impl GivenSettings {
    pub fn parse(flags: &[String], texts: &[String], plan: &Plan) -> Result<Self> {
        let mut settings = Self { flags: flags.to_vec(), ..Self::default() };
        for text in texts {
            if text.trim_start().starts_with('-') {
                settings.flags.extend(shlex::split(text).context("--setting has an open quote")?);
                continue;
            }
            let lines = manifest::profile_lines(text).with_context(|| {
                format!(
                    "`{text}` is neither flags nor a line of a cargo profile, such as lto=\"fat\""
                )
            })?;
            ensure!(
                plan.dialect().name == "rustc",
                "`{text}` is a line of a cargo profile, and this build is not Rust"
            );
            settings.profile_lines.extend(lines);
        }
        let dialect = plan.dialect().name;
        if let Some(line) = flags
            .first()
            .filter(|word| dialect == "rustc" && !word.starts_with('-') && word.contains('='))
        {
            bail!("`{line}` is no flag; --setting takes a line of a cargo profile");
        }
        // cargo does this too, whenever a profile asks for LTO.
        if settings.flags.iter().any(|flag| flag.trim_start_matches("-C").starts_with("lto"))
            && dialect == "rustc"
        {
            settings.flags.push("-Cembed-bitcode=yes".into());
        }
        Ok(settings)
    }

    /// For a build that cargo cannot repeat.
    pub fn turn_lines_into_flags(&mut self, plan: &Plan) -> Result<()> {
        for line in std::mem::take(&mut self.profile_lines) {
            let mut known = plan.dialect().settings.iter();
            let setting = known.find(|setting| setting.title == line.replace('\'', "\""));
            let setting = setting.with_context(|| {
                format!("`{line}` needs cargo; give its flags for rustc instead")
            })?;
            self.flags.extend(setting.flags.split(' ').map(str::to_owned));
        }
        Ok(())
    }
}
