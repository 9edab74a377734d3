//! The page's files, built into the program. They are served as they are written.

use axum::{Router, http::header, routing::get};

/// Each gives the same page, which shows the view that its address names.
const VIEWS: [&str; 7] =
    ["/", "/tables", "/tables/{collection}/{name}", "/files", "/upload", "/design", "/sql"];

/// A file's address, media type and text.
type Asset = (&'static str, &'static str, &'static str);

macro_rules! assets {
    ($($media:literal: $($name:literal)+;)+) => {
        &[$($((concat!("/assets/", $name), $media, include_str!(concat!("assets/", $name))),)+)+]
    };
}

const ASSETS: &[Asset] = assets! {
    "image/svg+xml": "icon.svg";
    "text/css; charset=utf-8": "base.css" "grid.css" "shell.css" "views.css";
    "text/javascript; charset=utf-8":
        "api.js" "browse.js" "catalog.js" "charts.js" "code.js" "columns.js" "design.js"
        "dialogs.js" "dom.js" "download.js" "files.js" "format.js" "grid.js" "history.js" "live.js"
        "main.js" "profiles.js" "rows.js" "sidebar.js" "signin.js" "sources.js" "sql.js" "table.js"
        "upload.js" "upload-columns.js" "upload-save.js" "upload-target.js" "widgets.js";
};

pub fn router() -> Router {
    let views =
        VIEWS.map(|view| (view, "text/html; charset=utf-8", include_str!("assets/index.html")));
    views.iter().chain(ASSETS).fold(Router::new(), |router, &(address, media, text)| {
        router.route(address, get(move || async move { ([(header::CONTENT_TYPE, media)], text) }))
    })
}
