//! The self-signed TLS certificate that the daemon makes for itself.

use std::{
    collections::BTreeSet,
    fs::{self, Permissions},
    io::Write,
    os::unix::fs::PermissionsExt,
    path::PathBuf,
};

use tabledock::{Result, error};

use super::{
    disk::{at, write_whole},
    folder::Layout,
};

pub struct Certificate {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

/// The stored one. A new one is made, for `usual` and `required` names, if there is none or it
/// lacks a `required` name.
pub fn find_or_make(
    folder: &Layout,
    usual: Vec<String>,
    required: &[String],
) -> Result<Certificate> {
    let home = folder.credentials();
    let (found, list) = (
        Certificate { certificate: home.join("cert.pem"), key: home.join("key.pem") },
        home.join("names"),
    );
    let mut names: BTreeSet<String> =
        fs::read_to_string(&list).unwrap_or_default().lines().map(str::to_owned).collect();
    if !names.is_empty()
        && required.iter().all(|name| names.contains(name))
        && found.certificate.exists()
        && found.key.exists()
    {
        return Ok(found);
    }
    names.extend(usual.into_iter().chain(required.iter().cloned()));
    let made = rcgen::generate_simple_self_signed(Vec::from_iter(names.clone()))
        .map_err(|cause| error!(Invalid, "can't make a certificate: {cause}"))?;
    let write = |path: &PathBuf, text: String| {
        write_whole(&folder.temporary(), path.clone(), |file| file.write_all(text.as_bytes()))
    };
    // The list comes last, so that a start after a crash makes both again.
    write(&list, String::new())?;
    write(&found.key, made.signing_key.serialize_pem())?;
    fs::set_permissions(&found.key, Permissions::from_mode(0o600)).map_err(at(&found.key))?;
    write(&found.certificate, made.cert.pem())?;
    write(&list, Vec::from_iter(names).join("\n")).map(|()| found)
}
