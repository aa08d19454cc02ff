//! A cache shared through S3. Every server here is on loopback, and is the test's own or `.ci/s3`'s.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{env, fs, thread};

use super::project::*;
use super::shared::{REMOTE, WRITE};

const TIMEOUT: &str = "NPU_BUILD_REMOTE_CACHE_TIMEOUT";
const NOT_FOUND: &str = "404 Not Found";

fn served_by(endpoint: &str) -> Project {
    assert!(endpoint.starts_with("http://127.0.0.1:"));
    let project = Project::new().with("AWS_ENDPOINT_URL", endpoint);
    let unique = project.sandbox.outside("");
    let prefix = unique.file_name().unwrap().display();
    // A busy machine must not look like a slow server.
    (project.with(REMOTE, format!("s3://team/{prefix}/npu"))).with(TIMEOUT, "60")
}

fn signed(project: &Project, key: &str) -> Project {
    let project = project.with("AWS_ACCESS_KEY_ID", key);
    project.with("AWS_SECRET_ACCESS_KEY", format!("{key}-secret"))
}

/// Answers each request after a delay, and repeats it in the body, as S3's errors do.
struct Server {
    endpoint: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    fn start(status: &'static str, delay: Duration) -> Self {
        Self::answering(move |_| status, delay)
    }

    fn answering(status: impl Fn(&str) -> &'static str + Send + 'static, delay: Duration) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            endpoint: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let requests = Arc::clone(&server.requests);
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let head = head.join("\n");
                requests.lock().unwrap().push(head.clone());
                thread::sleep(delay);
                let status = status(&head);
                let headers = format!(
                    "Content-Length: {}\r\nETag: \"1\"\r\nConnection: close",
                    head.len()
                );
                _ = write!(stream, "HTTP/1.1 {status}\r\n{headers}\r\n\r\n{head}");
                _ = stream.read_to_end(&mut Vec::new());
            }
        });
        server
    }

    fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

fn real_server() -> Project {
    served_by(&env::var("NPU_BUILD_TEST_S3").expect("run this under .ci/s3"))
}

#[test]
#[ignore = "needs the S3 server of .ci/s3"]
fn a_second_checkout_builds_without_compiling() {
    let project = real_server();
    let log = (signed(&project, "writer")
        .with(WRITE, "1")
        .starts(&[], BOTH))
    .stderr;
    assert!(!log.contains("warning"), "{log}");

    let other = signed(&project.colleague("other"), "reader");
    other.starts(&[], NOTHING);
    assert!(other.outputs("build") == project.outputs("build"));
    assert_eq!(other.stat("remote_hits"), 1);
    other.replace("scale.mlir", "2 : i32", "3 : i32");
    other.starts(&[], AIECC);
}

#[test]
#[ignore = "needs the S3 server of .ci/s3"]
fn a_servers_refusals_are_explained() {
    let project = real_server();
    let reader = signed(&project, "reader");
    let outcome = reader.with(WRITE, "1").starts(&[], BOTH);
    outcome.mentions(&["cannot be written: access was denied"]);
    let outcome = project.colleague("anonymous").starts(&[], BOTH);
    outcome.mentions(&["denied every read"]);
    let lost = signed(&project.colleague("lost"), "writer").with(REMOTE, "s3://absent");
    lost.starts(&[], BOTH).mentions(&["no such bucket"]);
}

#[test]
fn without_credentials_requests_are_anonymous_and_a_hit_makes_none() {
    let server = Server::start(NOT_FOUND, Duration::ZERO);
    let project = served_by(&server.endpoint);
    let log = project.starts(&[], BOTH).stderr;
    assert!(!log.contains("warning"), "{log}");
    let requests = server.take_requests();
    assert_eq!(requests.len(), 3);
    for request in requests {
        assert!(request.starts_with("GET /team/"), "{request}");
        assert!(!request.contains("authorization"), "{request}");
    }
    project.copy("copy").starts(&[], NOTHING);
    assert!(server.take_requests().is_empty());
}

#[test]
fn a_bucket_that_may_not_be_listed_fills() {
    let status = |head: &str| match head.starts_with("PUT") {
        true => "200 OK",
        false => "403 Forbidden",
    };
    let server = Server::answering(status, Duration::ZERO);
    let project = signed(&served_by(&server.endpoint), "writer");
    let log = project.with(WRITE, "1").starts(&[], BOTH).stderr;
    assert!(!log.contains("warning"), "{log}");
    assert!(
        server
            .take_requests()
            .iter()
            .any(|it| it.starts_with("PUT"))
    );

    let reader = project.colleague("reader").starts(&[], BOTH);
    reader.mentions(&["denied every read", "s3:ListBucket"]);
}

#[test]
fn a_server_that_is_silent_slow_or_gone_is_given_up() {
    for delay in [3600.0, 0.5] {
        let server = Server::start(NOT_FOUND, Duration::from_secs_f64(delay));
        let project = served_by(&server.endpoint).with(TIMEOUT, "0.4");
        let log = project.with(WRITE, "1").starts(&[], BOTH).stderr;
        assert_eq!(log.matches("too slow").count(), 1, "{log}");
        assert!(server.take_requests().len() <= 2);
    }

    // A port of our own on which nothing listens: the near end of a connection.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connection = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let address = connection.local_addr().unwrap();
    let outcome = served_by(&format!("http://{address}")).starts(&[], BOTH);
    outcome.mentions(&["cannot be used: Connection refused"]);
}

#[test]
fn credentials_reach_no_log_and_no_file() {
    for status in ["403 Forbidden", "500 Internal Server Error", "200 OK"] {
        let server = Server::start(status, Duration::ZERO);
        let project = signed(&served_by(&server.endpoint), "hush-key")
            .with("AWS_SESSION_TOKEN", "hush-token")
            .with("NPU_BUILD_LOG", "trace");
        let outcome = project.starts(&["-v", "--json"], BOTH);
        let outcome = outcome.mentions(&["warning[cache]: the shared cache"]);
        assert!(server.take_requests()[0].contains("hush-token"));
        let stats = project.upkeep(&["stats"]).succeeds();
        let in_address = project.with(REMOTE, "s3://hush:hush@team").build(&[]);
        let in_address = in_address.mentions(&["credentials go in"]);

        let printed = [outcome, stats, in_address].map(|it| it.stdout + &it.stderr);
        let files = [&project.cache, &project.folder]
            .map(|it| files_below(it))
            .concat();
        let written = files
            .iter()
            .map(|it| fs::read(it).unwrap().escape_ascii().to_string());
        for text in written.chain(printed) {
            assert!(!text.contains("hush"), "{text}");
        }
    }
}
