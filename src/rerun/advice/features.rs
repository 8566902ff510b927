//! Prices each cargo feature that the project turns on, by having cargo build without it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;

use super::build_tool::BuildTool;
use super::findings::{PricedFeature, Refusal};
use super::lab::{Attempt, Lab, refusal_for};
use super::own_files;
use crate::rerun::cargo_run::{Cargo, CargoChange, CargoFailed};
use crate::rerun::edits::manifest;
use crate::rerun::edits::sources::Texts;
use crate::rerun::rebuild::first_error;
use crate::rerun::settings::{manifest_of, package_of};
use crate::support::figures::difference;

/// A feature, and the text of the manifest that no longer turns it on.
pub struct Feature {
    package: String,
    name: String,
    is_default: bool,
    manifest: PathBuf,
    text: String,
}

struct Package {
    manifest: PathBuf,
    /// What it took to compile the package and all that it needs, which hints at its size.
    cpu: u64,
}

/// The packages that have code for the program, by name.
fn packages(lab: &Lab) -> BTreeMap<String, Package> {
    let (plan, mut packages) = (lab.rebuilder.plan, BTreeMap::new());
    for task in plan.tasks.iter().filter(|task| !plan.graph[task.command].is_build_tool) {
        if let Some((name, manifest)) = package_of(task).zip(manifest_of(task)) {
            let needed = plan.edges.leading_to([task.command]);
            let cpu = needed.into_iter().map(|command| plan.graph[command].cpu).sum();
            packages.insert(name, Package { manifest, cpu });
        }
    }
    packages
}

/// The features of the largest packages come first.
pub fn find(lab: &Lab, tool: &BuildTool) -> Result<Vec<Feature>> {
    let (BuildTool::Cargo(cargo), true) = (tool, lab.options.with_settings) else {
        return Ok(Vec::new());
    };
    let (packages, mut features) = (packages(lab), Vec::new());
    let defaults_of = |name: &str| {
        let text = fs::read_to_string(&packages.get(name)?.manifest).ok()?;
        manifest::default_features(&text).ok()
    };
    let plan = lab.rebuilder.plan;
    // The default features of a library are priced at the entry that depends on it.
    let products = plan.products.iter().map(|product| &plan[plan.task_of(product.output)]);
    let of_products: BTreeSet<_> = products.filter_map(manifest_of).collect();
    let mut manifests: BTreeSet<_> = packages.values().map(|own| own.manifest.clone()).collect();
    manifests.insert(cargo.manifest(lab.rebuilder)?);
    for path in
        manifests.into_iter().filter(|path| own_files::is_in_project(path, &lab.options.root))
    {
        let own =
            packages.iter().find(|(_, own)| own.manifest == path && of_products.contains(&path));
        for cut in manifest::without_each_feature(&fs::read_to_string(&path)?, &defaults_of)? {
            if let Some(package) = cut.dependency.or(own.map(|(name, _)| name.clone())) {
                features.push(Feature {
                    package,
                    name: cut.feature,
                    is_default: cut.is_default,
                    manifest: path.clone(),
                    text: cut.text,
                });
            }
        }
    }
    features.sort_by_key(|feature| Reverse(packages[&feature.package].cpu));
    Ok(features)
}

/// Each is left out of the recorded build alone. The largest saving comes first.
pub fn price(
    lab: &Lab,
    tool: &BuildTool,
    features: Vec<Feature>,
    until: Instant,
) -> Result<Vec<PricedFeature>> {
    let BuildTool::Cargo(cargo) = tool else { return Ok(Vec::new()) };
    let mut priced = Vec::new();
    for Feature { package, name, is_default, manifest, text } in features {
        let saving = match lab.check_time(until) {
            Ok(()) => {
                lab.show(&format!("building without the feature {package}/{name}"));
                saving_with(lab, cargo, [(manifest.clone(), text.into_bytes())].into())?
            }
            Err(refusal) => Err(refusal),
        };
        priced.push(PricedFeature { package, name, is_default, manifest, saving });
    }
    priced.sort_by_key(|feature| Reverse(feature.saving.as_ref().ok().copied()));
    Ok(priced)
}

fn saving_with(lab: &Lab, cargo: &Cargo, sources: Texts) -> Attempt<i64> {
    let change = CargoChange { sources, may_change_lock: true, ..CargoChange::default() };
    let before = lab.unchanged.sizes.bytes.total();
    match cargo.build(lab.rebuilder, &change) {
        Ok(sizes) => Ok(Ok(difference(sizes.bytes.total(), before))),
        Err(error) => match error.downcast_ref() {
            Some(CargoFailed(message)) => Ok(Err(Refusal::BuildFailed(first_error(message)))),
            None => refusal_for(error).map(Err),
        },
    }
}
