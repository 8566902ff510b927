//! Changes to a Cargo.toml. All else in the file stays as the user wrote it.

use anyhow::{Context, Result};
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, TableLike, Value};

/// A manifest that turns on one feature less.
pub struct WithoutFeature {
    /// `None` for the manifest's own package.
    pub dependency: Option<String>,
    pub feature: String,
    /// It is on by default, and not because the manifest names it in a dependency.
    pub is_default: bool,
    pub text: String,
}

/// toml_edit ends every line in LF, and drops a byte order mark.
fn text_like(original: &str, document: &DocumentMut) -> String {
    let mark = if original.starts_with('\u{feff}') { "\u{feff}" } else { "" };
    let ending = if original.contains("\r\n") { "\r\n" } else { "\n" };
    mark.to_owned() + &document.to_string().replace("\r\n", "\n").replace('\n', ending)
}

/// The assignments in a text such as `lto = "fat", package.clap.opt-level = "z"`.
pub fn profile_lines(text: &str) -> Option<Vec<String>> {
    let table: Value = format!("{{ {text} }}").parse().ok()?;
    let values = table.as_inline_table()?.get_values();
    let line = |(keys, value): (Vec<&toml_edit::Key>, &Value)| {
        let keys: Vec<_> = keys.iter().map(|key| key.display_repr()).collect();
        format!("{} = {}", keys.join("."), value.to_string().trim())
    };
    Some(values.into_iter().map(line).collect())
}

/// A manifest with these lines in one profile.
pub fn with_profile_lines(manifest: &str, profile: &str, lines: &[String]) -> Result<String> {
    let mut document: DocumentMut = manifest.parse()?;
    for line in lines {
        let assignment: DocumentMut = line.parse()?;
        for (keys, value) in assignment.get_values() {
            let (last, tables) = keys.split_last().expect("an assignment has a key");
            let mut item = document.as_item_mut();
            for name in ["profile", profile].into_iter().chain(tables.iter().map(|key| key.get())) {
                let mut table = Table::new();
                table.set_implicit(true);
                let parent = item.as_table_like_mut().context("a profile is no table")?;
                item = parent.entry(name).or_insert(Item::Table(table));
            }
            let mut value = value.clone();
            let earlier = item.get(last.get()).and_then(Item::as_value);
            *value.decor_mut() = earlier.map(|old| old.decor().clone()).unwrap_or_default();
            item[last.get()] = Item::Value(value);
        }
    }
    Ok(text_like(manifest, &document))
}

fn strings(list: Option<&Item>) -> Vec<String> {
    let values = list.and_then(Item::as_array).into_iter().flatten();
    values.filter_map(Value::as_str).map(str::to_owned).collect()
}

fn array_without(features: &[String], left_out: &str) -> Array {
    features.iter().filter(|feature| *feature != left_out).collect()
}

/// The features that a package has unless it is told otherwise.
pub fn default_features(manifest: &str) -> Result<Vec<String>> {
    let document: DocumentMut = manifest.parse()?;
    Ok(strings(document.get("features").and_then(|features| features.get("default"))))
}

/// The keys that lead to each table of dependencies whose code may be in a program.
fn dependency_tables(document: &DocumentMut) -> Vec<Vec<&str>> {
    let targets = document.get("target").and_then(Item::as_table_like);
    let targets = targets.into_iter().flat_map(TableLike::iter);
    let usual = [vec!["dependencies"], vec!["workspace", "dependencies"]];
    usual.into_iter().chain(targets.map(|(name, _)| vec!["target", name, "dependencies"])).collect()
}

/// The entry of a dependency without one of its features. `defaults` are the default features that
/// the entry turns on.
fn entry_without(entry: &Item, defaults: &[String], feature: &str) -> Item {
    let mut table = match entry.as_str() {
        Some(version) => InlineTable::from_iter([("version", version)]),
        None => entry.clone().into_table().unwrap_or_default().into_inline_table(),
    };
    let mut features = strings(entry.get("features"));
    if defaults.iter().any(|default| default == feature) {
        table.insert("default-features", false.into());
        features.extend_from_slice(defaults);
    }
    table.insert("features", array_without(&features, feature).into());
    table.into()
}

/// One change for each feature that the manifest turns on, in its own package or in a dependency.
/// `defaults_of` gives a dependency's default features, or `None` if it is not in the program.
pub fn without_each_feature(
    manifest: &str,
    defaults_of: &dyn Fn(&str) -> Option<Vec<String>>,
) -> Result<Vec<WithoutFeature>> {
    let (document, mut all): (DocumentMut, _) = (manifest.parse()?, Vec::new());
    let mut add =
        |dependency: Option<&str>, feature: &str, is_default, keys: &[&str], new: Item| {
            let mut changed = document.clone();
            *keys.iter().fold(changed.as_item_mut(), |item, &key| &mut item[key]) = new;
            all.push(WithoutFeature {
                dependency: dependency.map(str::to_owned),
                feature: feature.to_owned(),
                is_default,
                text: text_like(manifest, &changed),
            });
        };
    let own = default_features(manifest)?;
    for feature in &own {
        add(None, feature, true, &["features", "default"], array_without(&own, feature).into());
    }
    for keys in dependency_tables(&document) {
        let table = keys.iter().try_fold(document.as_item(), |item, &key| item.get(key));
        for (name, entry) in
            table.and_then(Item::as_table_like).into_iter().flat_map(TableLike::iter)
        {
            let package = entry.get("package").and_then(Item::as_str).unwrap_or(name);
            let Some(mut defaults) = defaults_of(package) else { continue };
            let flag = |key| entry.get(key).and_then(Item::as_bool);
            // The workspace's own entry decides the defaults of one that inherits from it.
            if flag("default-features").or(flag("default_features")) == Some(false)
                || flag("workspace") == Some(true)
            {
                defaults.clear();
            }
            let mut listed = strings(entry.get("features"));
            listed.retain(|feature| !defaults.contains(feature));
            for feature in listed.iter().chain(&defaults) {
                let new = entry_without(entry, &defaults, feature);
                add(
                    Some(package),
                    feature,
                    defaults.contains(feature),
                    &[&keys[..], &[name]].concat(),
                    new,
                );
            }
        }
    }
    Ok(all)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_profile_gets_its_lines_and_the_rest_stays() {
        let lines = profile_lines(r#"lto="fat", package.clap.opt-level = 'z'"#).unwrap();
        assert_eq!(lines, ["lto = \"fat\"", "package.clap.opt-level = 'z'"]);
        let old = "[profile.release]\r\nlto = false # For now.\r\n\r\n[features]\r\n";
        assert_eq!(
            with_profile_lines(old, "release", &lines).unwrap(),
            "[profile.release]\r\nlto = \"fat\" # For now.\r\n\r\n[profile.release.package.clap]\r\n\
             opt-level = 'z'\r\n\r\n[features]\r\n"
        );
        let added = with_profile_lines("[package]\n", "release", &lines[..1]).unwrap();
        assert_eq!(added, "[package]\n\n[profile.release]\nlto = \"fat\"\n");
        assert_eq!(profile_lines("-Os"), None);
    }

    #[test]
    fn each_feature_is_left_out_alone_however_it_was_turned_on() {
        let manifest = "[features]\ndefault = ['a', 'b']\n[dependencies]\nplain = '1'\nunused = '1'\n\
            shared = { workspace = true, features = ['s'] }\n\
            [target.'cfg(unix)'.dependencies.alias]\npackage = 'bare'\ndefault-features = false\nfeatures = ['x', 'y']\n";
        let defaults_of = |name: &str| (name != "unused").then(|| vec!["d".into(), "e".into()]);
        let all = without_each_feature(manifest, &defaults_of).unwrap();
        let name = |cut: &WithoutFeature| {
            format!("{}/{}", cut.dependency.as_deref().unwrap_or_default(), cut.feature)
        };
        let names: Vec<_> = all.iter().map(name).collect();
        assert_eq!(names, ["/a", "/b", "plain/d", "plain/e", "shared/s", "bare/x", "bare/y"]);
        let parsed = |index: usize| all[index].text.parse::<DocumentMut>().unwrap();
        assert_eq!(default_features(&all[0].text).unwrap(), ["b"]);
        let plain = &parsed(2)["dependencies"]["plain"];
        assert_eq!(strings(plain.get("features")), ["e"]);
        assert_eq!(plain["default-features"].as_bool(), Some(false));
        assert_eq!(plain["version"].as_str(), Some("1"));
        let bare = &parsed(6)["target"]["cfg(unix)"]["dependencies"]["alias"];
        assert_eq!(strings(bare.get("features")), ["x"]);
        assert_eq!(bare["package"].as_str(), Some("bare"));
    }
}
