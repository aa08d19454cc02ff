//! Files from Hugging Face, which are kept in the user's cache folder.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use tempfile::NamedTempFile;

const PATIENCE: Duration = Duration::from_secs(120);

/// Where a repository's file is on this machine, once it has been downloaded.
pub(crate) fn file(repository: &str, name: &str, progress: &ProgressBar) -> Result<PathBuf> {
    let cache = dirs::cache_dir().context("there is no cache folder; set XDG_CACHE_HOME")?;
    let folder = cache.join("npu-build-embed").join(repository);
    let path = folder.join(name);
    if !path.exists() {
        let host = env::var("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
        let host = host.trim_end_matches('/');
        let url = format!("{host}/{repository}/resolve/main/{name}");
        let saved = fetch(&url, &folder, progress).and_then(|it| Ok(it.persist(&path)?));
        saved.with_context(|| format!("cannot download {name} to {}", folder.display()))?;
    }
    Ok(path)
}

fn fetch(url: &str, folder: &Path, progress: &ProgressBar) -> Result<NamedTempFile> {
    fs::create_dir_all(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    let agent = ureq::builder().timeout_read(PATIENCE).build();
    let response = agent.get(url).call()?;
    let length = response.header("content-length");
    progress.reset();
    progress.set_length(length.and_then(|it| it.parse().ok()).unwrap_or(0));
    io::copy(&mut progress.wrap_read(response.into_reader()), &mut file)?;
    file.as_file().sync_all()?;
    Ok(file)
}
