//! Build steps that need more than a shell line. Run from the repository's root.

mod annotate;
mod generate;

use anyhow::{Context, Result, bail};
use serde_json::Value;

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["annotate", module, output] => Ok(std::fs::write(output, annotate::annotated(module)?)?),
        ["generate"] => write(generate::files()?).and_then(|()| write(generate::rendered_files()?)),
        _ => bail!("usage: xtask annotate MODULE OUTPUT | xtask generate"),
    }
}

/// What `kwctl inspect` and Artifact Hub show: the page for Kubewarden's users, up to the first section with a link.
fn usage() -> Result<String> {
    let page = read("docs/kubewarden.md")?;
    let sections = page.split("\n## ").take_while(|section| !section.contains("]("));
    Ok(sections.collect::<Vec<_>>().join("\n## "))
}

fn write(files: Vec<(&str, String)>) -> Result<()> {
    files.into_iter().try_for_each(|(path, text)| Ok(std::fs::write(path, text)?))
}

fn read(path: &str) -> Result<String> {
    std::fs::read_to_string(path).with_context(|| format!("cannot read {path}"))
}

fn read_yaml(path: &str) -> Result<Value> {
    serde_saphyr::from_str(&read(path)?).with_context(|| format!("cannot parse {path}"))
}
