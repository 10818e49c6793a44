//! What is wrong with the store or the settings is an error at the start, which shows no secret.

use std::process::Command;
use std::sync::atomic::Ordering::Relaxed;

use crate::child::Child;
use crate::ports::hosts;
use crate::proxy::{Action, Proxy};
use crate::server::{command, new_prefix, proxy, setting, succeeds, tests};

tests![
    a_missing_bucket_is_named,
    wrong_credentials_are_refused,
    missing_credentials_are_refused,
    a_role_gives_credentials,
    an_unreachable_endpoint_is_named,
    a_server_that_is_not_s3_is_refused,
    a_store_that_ignores_put_if_absent_is_refused,
    what_a_store_echoes_is_not_shown,
    mistaken_settings_are_named,
    mistaken_paths_are_refused,
    a_missing_savepoint_is_named,
];

const TOKEN: &str = "never-show-this-token";

/// Runs a job with all logging on, and checks that it fails with `reason` before it makes any output.
fn refuses(flags: &str, proxy: &Proxy, change: &dyn Fn(&mut Command) -> &mut Command, reason: &str) {
    let folder = tempfile::tempdir().unwrap();
    let mut child = Child::spawn(change(&mut command("logged", folder.path(), flags, proxy)), 0);
    let (status, log) = (child.wait(), child.log());
    assert!(status.code() == Some(1) && log.contains(reason) && !log.contains("panicked"), "{flags}: {log}");
    assert!(!log.contains("never-show") && !log.contains("Signature="), "{flags}: {log}");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1, "it has written more than its log");
}

/// For checkpoints and for `--restore`, alone and as the second process of a cluster.
fn always_refuses(place: &str, proxy: &Proxy, change: impl Fn(&mut Command) -> &mut Command + Sync, reason: &str) {
    std::thread::scope(|scope| {
        for flag in ["--checkpoint-dir", "--restore"] {
            for cluster in [String::new(), format!("--hosts {} --process 1 --parallelism 2", hosts(2).join(","))] {
                let change = &change;
                scope.spawn(move || refuses(&format!("{flag} {place} {cluster}"), proxy, change, reason));
            }
        }
    });
}

fn without_keys(command: &mut Command) -> &mut Command {
    command.env("AWS_ACCESS_KEY_ID", "").env_remove("AWS_SECRET_ACCESS_KEY")
}

fn a_missing_bucket_is_named() {
    always_refuses("s3://missing/state", &proxy(|_| Action::Pass), |job| job, "there is no bucket `missing`");
}

fn wrong_credentials_are_refused() {
    let proxy = proxy(|_| Action::Pass);
    for name in ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"] {
        always_refuses(&new_prefix(), &proxy, |job| job.env(name, TOKEN), name);
    }
}

fn missing_credentials_are_refused() {
    let (store, reason) = (proxy(|_| Action::Pass), "there are no credentials for S3");
    always_refuses(&new_prefix(), &store, without_keys, reason);
    let silent = proxy(|_| Action::Ignore);
    always_refuses(&new_prefix(), &store, |job| without_keys(job).env("AWS_METADATA_ENDPOINT", &silent.url), reason);
    let disabled = [("AWS_METADATA_ENDPOINT", &*store.url), ("AWS_EC2_METADATA_DISABLED", "true")];
    always_refuses(&new_prefix(), &store, |job| without_keys(job).envs(disabled), reason);
    always_refuses(&new_prefix(), &store, |job| job.env_remove("AWS_ACCESS_KEY_ID"), "half of the credentials");
    assert_eq!(store.seen.requests.load(Relaxed), 0);
}

fn a_role_gives_credentials() {
    let (store, folder) = (proxy(|_| Action::Pass), tempfile::tempdir().unwrap());
    let service = proxy(|request| {
        let credentials = serde_json::json!({
            "AccessKeyId": setting("S3_TEST_KEY"),
            "SecretAccessKey": setting("S3_TEST_SECRET"),
            "Token": "",
            "Expiration": "2200-01-01T00:00:00Z",
        });
        Action::Answer(200, if request.word(1).ends_with("/role") { credentials.to_string() } else { "role".into() })
    });
    std::fs::write(folder.path().join("token"), TOKEN).unwrap();
    let of_instance = vec![("AWS_METADATA_ENDPOINT", service.url.clone())];
    let of_pod = vec![
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", format!("{}/role", service.url)),
        ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "token".to_owned()),
    ];
    for variables in [of_instance, of_pod] {
        let mut job = command("logged", folder.path(), &format!("--checkpoint-dir {}", new_prefix()), &store);
        let log = succeeds(without_keys(&mut job).envs(variables));
        assert!(!log.contains("never-show"), "{log}");
        std::fs::remove_file(folder.path().join("out.txt")).unwrap();
    }
    let lost_token = [
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", format!("{}/role", service.url)),
        ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "lost".to_owned()),
    ];
    always_refuses(&new_prefix(), &store, |job| without_keys(job).envs(lost_token.clone()), "its token file");
}

fn an_unreachable_endpoint_is_named() {
    let url = format!("http://{}", hosts(1)[0]);
    let reason = format!("cannot reach {url}");
    always_refuses(&new_prefix(), &proxy(|_| Action::Pass), |job| job.env("AWS_ENDPOINT_URL", &url), &reason);
}

fn a_server_that_is_not_s3_is_refused() {
    for status in [200, 301, 404] {
        let server = proxy(move |_| Action::Answer(status, format!("<html>{TOKEN}")));
        always_refuses(&new_prefix(), &server, |job| job, "check AWS_ENDPOINT_URL");
    }
}

fn a_store_that_ignores_put_if_absent_is_refused() {
    let store = proxy(|_| Action::IgnoreCondition);
    for cluster in [String::new(), format!("--hosts {} --process 1 --parallelism 2", hosts(2).join(","))] {
        refuses(&format!("--checkpoint-dir {} {cluster}", new_prefix()), &store, &|job| job, "ignores put-if-absent");
    }
}

fn what_a_store_echoes_is_not_shown() {
    let store = proxy(|request| {
        let echo = request.headers.join("\n");
        assert!(echo.contains(TOKEN) && echo.contains("Signature="));
        Action::Answer(403, format!("<Error><Code>AccessDenied</Code><Message>{echo}</Message></Error>"))
    });
    always_refuses(&new_prefix(), &store, |job| job.env("AWS_SESSION_TOKEN", TOKEN), "answered 403 (AccessDenied)");
}

fn mistaken_settings_are_named() {
    let (store, flags) = (proxy(|_| Action::Pass), format!("--checkpoint-dir {}", new_prefix()));
    let mistakes = [
        ("AWS_ALLOW_HTTP", "false".to_owned(), "set AWS_ALLOW_HTTP=true"),
        ("AWS_ENDPOINT_URL", store.url.replace("http://", ""), "AWS_ENDPOINT_URL must be like"),
        ("AWS_ENDPOINT_URL", store.url.replace("//", &format!("//me:{TOKEN}@")), "with no login"),
        ("AWS_SESSION_TOKEN", format!("{TOKEN}\n"), "AWS_SESSION_TOKEN has a line break"),
        ("AWS_TIMEOUT", "soon".to_owned(), "\"soon\""),
    ];
    for (name, value, reason) in mistakes {
        refuses(&flags, &store, &|job| job.env(name, &value), reason);
    }
    assert_eq!(store.seen.requests.load(Relaxed), 0);
}

fn mistaken_paths_are_refused() {
    let store = proxy(|_| Action::Pass);
    let mistakes = [
        ("s3://", "write s3://bucket/prefix"),
        ("s3://bucket//state", "cannot have `//`"),
        ("s3://bucket/../state", "`..`"),
        ("s3://me:never-show-this/too@bucket/state", "login"),
        ("gs://bucket/state", "give a folder"),
    ];
    for (place, reason) in mistakes {
        always_refuses(place, &store, |job| job, reason);
    }
    assert_eq!(store.seen.requests.load(Relaxed), 0);
}

fn a_missing_savepoint_is_named() {
    let place = new_prefix();
    refuses(
        &format!("--restore {place}"),
        &proxy(|_| Action::Pass),
        &|job| job,
        &format!("cannot restore from {place}"),
    );
}
