//! A bucket or a folder, through the object_store crate.

use std::error::Error as _;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{fs, io, iter};

use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{Error, ObjectStore, ObjectStoreExt};
use tokio::runtime::{self, Runtime};

use super::{Answer, RemoteStore, s3};
use crate::cache::roots::absolute;
use crate::cache::settings::REMOTE;
use crate::cache::store::MAX_FILE_BYTES;

/// Has no `Debug`, so that no credential can reach a log.
enum Location {
    Folder { path: PathBuf, create: bool },
    S3(Box<AmazonS3Builder>),
}

type Connection = (Runtime, Box<dyn ObjectStore>);

struct Client {
    location: Location,
    prefix: Path,
    /// Made on first use, so that a local hit pays nothing for it.
    connection: OnceLock<Result<Connection, String>>,
}

pub(super) fn open(
    address: &str,
    writable: bool,
    timeout: Duration,
) -> Result<Arc<dyn RemoteStore>, String> {
    let folder = |path: &str| Location::Folder {
        path: absolute(path.as_ref()),
        create: writable,
    };
    // A refused address is not repeated, since a password may be what is wrong with it.
    let (location, prefix) = match address.split_once("://") {
        Some(("s3", rest)) if !rest.contains(['@', '?', ':']) => {
            let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
            (Location::S3(s3::from_env(bucket, timeout)?.into()), prefix)
        }
        Some(("s3", _)) => {
            return Err(format!(
                "{REMOTE} may hold only a bucket and a prefix; credentials go in \
                 AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and a server in AWS_ENDPOINT_URL"
            ));
        }
        Some(("file", path)) if path.starts_with('/') => {
            let decoded = Path::from_url_path(path).map(|path| format!("/{path}"));
            (folder(decoded.as_deref().unwrap_or(path)), "")
        }
        None => (folder(address), ""),
        Some(_) => {
            return Err(format!(
                "{REMOTE} is not `s3://BUCKET/PREFIX`, `file:///FOLDER` or a folder's path"
            ));
        }
    };
    Ok(Arc::new(Client {
        location,
        prefix: Path::from(prefix),
        connection: OnceLock::new(),
    }))
}

impl Client {
    fn connection(&self) -> Result<&Connection, String> {
        let connect = || {
            let store: Box<dyn ObjectStore> = match &self.location {
                Location::S3(s3) => Box::new(s3.clone().build().map_err(describe)?),
                Location::Folder { path, create } => {
                    if *create {
                        fs::create_dir_all(path).map_err(|cause| cause.kind().to_string())?;
                    }
                    let store = LocalFileSystem::new_with_prefix(path);
                    Box::new(store.map_err(|_| "there is no such folder")?)
                }
            };
            let runtime = runtime::Builder::new_current_thread().enable_all().build();
            Ok((runtime.map_err(|cause| cause.kind().to_string())?, store))
        };
        (self.connection.get_or_init(connect).as_ref()).map_err(String::clone)
    }

    fn locate(&self, path: &str) -> Path {
        self.prefix
            .parts()
            .chain(Path::from(path).parts())
            .collect()
    }
}

impl RemoteStore for Client {
    fn get(&self, path: &str) -> Result<Answer, String> {
        let (runtime, store) = self.connection()?;
        runtime.block_on(async {
            match store.get(&self.locate(path)).await {
                Ok(found) if found.meta.size > MAX_FILE_BYTES => {
                    Err("an entry is too large".into())
                }
                Ok(found) => Ok(Answer::Found(found.bytes().await.map_err(describe)?.into())),
                Err(error @ Error::NotFound { .. }) if !lacks_bucket(&error) => Ok(Answer::Missing),
                Err(Error::PermissionDenied { .. }) => Ok(Answer::Denied),
                Err(error) => Err(describe(error)),
            }
        })
    }

    fn put(&self, path: &str, bytes: Vec<u8>) -> Result<(), String> {
        let (runtime, store) = self.connection()?;
        let stored = runtime.block_on(store.put(&self.locate(path), bytes.into()));
        stored.map(drop).map_err(describe)
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // A plain drop would panic if the caller is itself asynchronous.
        if let Some(Ok((runtime, _))) = self.connection.take() {
            runtime.shutdown_background();
        }
    }
}

fn lacks_bucket(error: &Error) -> bool {
    error.to_string().contains("NoSuchBucket")
}

/// Avoids the server's own text, which may repeat the access key or the session token.
fn describe(error: Error) -> String {
    let mut causes = iter::successors(error.source(), |&cause| cause.source());
    match (&error, causes.find_map(|it| it.downcast_ref::<io::Error>())) {
        (Error::PermissionDenied { .. } | Error::Unauthenticated { .. }, _) => {
            "access was denied; check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY".into()
        }
        _ if lacks_bucket(&error) => "there is no such bucket".into(),
        (_, Some(cause)) => cause.to_string(),
        _ => "the server gave no usable answer; check AWS_ENDPOINT_URL and AWS_REGION".into(),
    }
}
