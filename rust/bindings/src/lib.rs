//! `memindex._core`: convert the arguments, release the GIL, call the core, translate the error.

mod audit;
mod batch;
mod building;
mod cancellation;
mod contamination;
mod errors;
mod files;
mod guard;
mod ids;
mod manifest;
mod merging;
mod searcher;
mod service;
mod strings;
mod text;

use pyo3::prelude::*;

type Register = fn(&Bound<'_, PyModule>) -> PyResult<()>;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("FORMAT_VERSION", memindex_core::FORMAT_VERSION)?;
    module.add("MAX_ID", memindex_core::MAX_ID)?;
    module.add("FIRST_WIDE_ID", memindex_core::FIRST_WIDE_ID)?;
    module.add("OVERLAP", memindex_core::OVERLAP)?;
    module.add("MANIFEST", memindex_core::folder::MANIFEST)?;
    module.add_class::<batch::Batch>()?;
    module.add_class::<cancellation::Cancellation>()?;
    searcher::register(module)?;
    building::register(module)?;
    manifest::register(module)?;

    let parts: [(&str, Register); _] = [
        ("audit", audit::register),
        ("contamination", contamination::register),
        ("files", files::register),
        ("guard", guard::register),
        ("merging", merging::register),
        ("service", service::register),
        ("strings", strings::register),
        ("text", text::register),
    ];
    let loaded = module.py().import("sys")?.getattr("modules")?;
    for (name, register) in parts {
        let path = format!("memindex._core.{name}");
        let part = PyModule::new(module.py(), &path)?;
        register(&part)?;
        module.add(name, &part)?;
        // `import` looks here, since the part has no file of its own.
        loaded.set_item(path, part)?;
    }
    Ok(())
}
