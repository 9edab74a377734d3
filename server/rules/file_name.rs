//! From a file's name as a request gives it, to a path that stays under `files/`.

use serde_json::Value;
use tabledock::{
    Result, bail, hint,
    protocol::{DEFAULT_COLLECTION, MAX_NAME_BYTES, Variables},
};

/// Variables that stand for the copy number. The second is Apache Hop's.
const COPY_VARIABLES: [&str; 2] = ["COPY", "Internal.Transform.CopyNr"];
/// What file systems allow for one folder or file name.
const MAX_PART_BYTES: usize = 255;

#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct FileName {
    /// Plain names joined by `/`.
    pub path: String,
    pub warning: Option<String>,
}

/// For access, a file belongs to the collection that its first folder names.
pub fn collection_of(path: &str) -> &str {
    path.split_once('/').map_or(DEFAULT_COLLECTION, |(folder, _)| folder)
}

impl FileName {
    pub fn collection(&self) -> &str {
        collection_of(&self.path)
    }

    pub fn resolve(
        pattern: &str,
        variables: &Variables,
        copy: u32,
        numbered: bool,
    ) -> Result<Self> {
        let (mut path, mut rest, mut has_copy) = (String::new(), pattern, false);
        while let Some((before, after)) = rest.split_once("${") {
            let Some((name, after)) = after.split_once('}') else {
                bail!(Invalid, "the file name {pattern:?} has a ${{ that is never closed");
            };
            path += before;
            match variables.get(name) {
                _ if COPY_VARIABLES.contains(&name) => {
                    has_copy = true;
                    path += &copy.to_string();
                }
                Some(Value::String(text)) => path += text,
                Some(value @ (Value::Number(_) | Value::Bool(_))) => path += &value.to_string(),
                Some(_) => bail!(Invalid, "the variable {name:?} must be text or a number"),
                None => bail!(
                    Invalid,
                    "the file name uses ${{{name}}}, which variables doesn't give{}",
                    hint::near(name, variables.keys())
                ),
            }
            check_length(&path)?;
            rest = after;
        }
        path += rest;
        let mut path = normalise(&path)?;
        if numbered {
            let name_start = path.rfind('/').map_or(0, |slash| slash + 1);
            let dot = path.rfind('.').filter(|&dot| dot > name_start).unwrap_or(path.len());
            path.insert_str(dot, &format!("_{copy}"));
        }
        check_length(&path)?;
        let warning = (numbered && has_copy).then(|| {
            format!(
                "the copy number is in {path:?} twice: from ${{COPY}} and from include_copy_number"
            )
        });
        Ok(Self { path, warning })
    }
}

fn check_length(path: &str) -> Result<()> {
    if path.len() > MAX_NAME_BYTES || path.split('/').any(|part| part.len() > MAX_PART_BYTES) {
        let path = hint::shorten(path, 80);
        bail!(
            Exhausted,
            "the file name {path:?} is over the limit of {MAX_NAME_BYTES} bytes, or {MAX_PART_BYTES} for one part"
        );
    }
    Ok(())
}

fn normalise(path: &str) -> Result<String> {
    if path.contains(|c: char| c.is_control() || c == '\\') {
        bail!(
            Invalid,
            "the file name {path:?} can't hold a control character or a backslash: separate folders with /"
        );
    }
    if path.starts_with('/') || path.split('/').any(|part| part == "..") {
        bail!(
            Invalid,
            "the file name {path:?} must be a relative path that stays under files/, with no \"..\""
        );
    }
    if matches!(path.rsplit('/').next(), Some("" | ".")) {
        bail!(Invalid, "the file name {path:?} must end in a file's name");
    }
    Ok(path.split('/').filter(|part| !matches!(*part, "" | ".")).collect::<Vec<_>>().join("/"))
}
