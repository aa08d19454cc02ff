//! How an S3 server is reached.
//!
//! Credentials come from the environment or nowhere. Left to itself, the client would ask a cloud
//! provider's metadata address for some, so it is always given a fixed set, if only an empty one.

use std::sync::Arc;
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AwsCredential};
use object_store::{ClientOptions, RetryConfig, StaticCredentialProvider};

use crate::cache::settings;

/// The client's settings, from the environment. They hold credentials, so keep them out of logs.
pub(super) fn from_env(bucket: &str, timeout: Duration) -> Result<AmazonS3Builder, String> {
    let is_plain =
        |it: &str| (it.bytes()).all(|c| c.is_ascii_alphanumeric() || b"-._".contains(&c));
    if bucket.is_empty() || !is_plain(bucket) {
        return Err(format!("`{bucket}` is not a bucket's name"));
    }
    let region = first_of(&["AWS_REGION", "AWS_DEFAULT_REGION"])?;
    if !region.as_deref().is_none_or(is_plain) {
        return Err("AWS_REGION is not a region's name".into());
    }
    let endpoint = first_of(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"])?;
    if !endpoint.as_deref().is_none_or(is_server) {
        return Err("AWS_ENDPOINT_URL is not like `https://HOST:PORT`".into());
    }
    let keys = match (
        first_of(&["AWS_ACCESS_KEY_ID"])?,
        first_of(&["AWS_SECRET_ACCESS_KEY"])?,
    ) {
        (Some(id), Some(secret)) => Some((id, secret)),
        (None, None) => None,
        _ => {
            return Err("only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set".into());
        }
    };
    let is_anonymous = keys.is_none();
    let (key_id, secret_key) = keys.unwrap_or_default();
    let credential = AwsCredential {
        key_id,
        secret_key,
        token: first_of(&["AWS_SESSION_TOKEN"])?,
    };
    let is_http = endpoint
        .as_ref()
        .is_some_and(|it| it.starts_with("http://"));
    let options = ClientOptions::new()
        .with_allow_http(is_http)
        .with_no_system_certificates(is_http)
        .with_connect_timeout(timeout)
        .with_timeout(timeout);
    let mut builder = AmazonS3Builder::new()
        .with_bucket_name(bucket)
        .with_credentials(Arc::new(StaticCredentialProvider::new(credential)))
        .with_skip_signature(is_anonymous)
        .with_client_options(options)
        .with_retry(RetryConfig {
            max_retries: 1,
            ..RetryConfig::default()
        });
    if let Some(region) = region {
        builder = builder.with_region(region);
    }
    if let Some(endpoint) = endpoint {
        builder = builder.with_endpoint(endpoint);
    }
    Ok(builder)
}

/// The first of these variables that is set. Its value has to fit in an HTTP header.
fn first_of(names: &[&str]) -> Result<Option<String>, String> {
    let Some((name, value)) = (names.iter()).find_map(|it| Some((it, settings::text(it)?))) else {
        return Ok(None);
    };
    if !value.trim().bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(format!("{name} holds a blank or an unusual character"));
    }
    Ok(Some(value.trim().to_owned()))
}

fn is_server(url: &str) -> bool {
    let Some(("http" | "https", rest)) = url.split_once("://") else {
        return false;
    };
    let authority = rest.split('/').next().unwrap_or(rest);
    let (host, port) = match authority.rsplit_once(':') {
        Some(parts) if !authority.ends_with(']') => parts,
        _ => (authority, "0"),
    };
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-._:/[]".contains(&byte);
    !host.is_empty() && port.parse::<u16>().is_ok() && rest.bytes().all(is_allowed)
}
