//! URLs, passwords and TLS.

use stream_dsl::prelude::*;

use crate::child::Child;
use crate::database::tests;
use crate::jobs::command;
use crate::ports::hosts;
use crate::running::{Follower, ITEMS, Item, assert_has, item, stop, writing};
use crate::server::{Server, succeed};

tests![tls_follows_the_url, no_password_is_ever_shown];

const PASSWORD: &str = "s3cret";

fn make_certificate(server: &Server, name: &str, subject: &str, more: &str) {
    let arguments = format!(
        "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -keyout {name}.key -out {name}.crt -subj /CN={subject} {more}"
    );
    succeed(server.command("openssl").args(arguments.split_whitespace()));
}

fn tls_follows_the_url() {
    let server = Server::new("wal_level = logical");
    let signed = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE";
    make_certificate(&server, "ca", "authority", "");
    make_certificate(&server, "own", "localhost", "");
    make_certificate(&server, "signed", "server", &format!("{signed} -addext subjectAltName=DNS:localhost"));
    make_certificate(&server, "client", "holder", signed);
    server.configure(
        "pg_hba.conf",
        "host all postgres all trust\nlocal all all trust\nhostssl all secure all scram-sha-256\nhostnossl all plain all md5\n\
         host all either all password\nhostssl all holder all cert\n",
    );
    server.control(&["start"]);
    let database = server.database(&format!(
        "{ITEMS} INSERT INTO items VALUES (1, 'a'); CREATE USER holder SUPERUSER;
         CREATE USER secure SUPERUSER PASSWORD '{PASSWORD}/@'; CREATE USER either SUPERUSER PASSWORD '{PASSWORD}/@';
         SET password_encryption = md5; CREATE USER plain SUPERUSER PASSWORD '{PASSWORD}/@'"
    ));
    let url = |user: &str, host: &str, query: &str| {
        let url = database.url.replace("postgres@127.0.0.1", &format!("{user}:{PASSWORD}%2F%40@{host}"));
        format!("{url}?{}", query.replace('~', server.folder().to_str().unwrap()))
    };
    let check = |user, host, query, problem: Option<&str>| {
        let result =
            writing([item(1, "a")], postgres_sink(url(user, host, query), "items").upsert_on(["id"])).execute();
        match (result.map_err(|error| error.to_string()), problem) {
            (Err(error), Some(problem)) => assert_has(&error, &[problem]),
            (result, problem) => assert!(result.is_ok() && problem.is_none(), "{user} {query}: {:?}", result.err()),
        }
    };
    let serve = |name: &str| {
        for (setting, file) in
            [("cert", format!("{name}.crt")), ("key", format!("{name}.key")), ("ca", "ca.crt".to_owned())]
        {
            database.sql(&format!("ALTER SYSTEM SET ssl_{setting}_file = '../{file}'"));
        }
        database.sql("ALTER SYSTEM SET ssl = on");
        server.restart("fast");
    };

    check("either", "localhost", "", None);
    check("either", "localhost", "sslmode=require", Some("has no TLS"));
    check("either", "", "host=~&sslmode=require", None);
    serve("signed");
    for mode in ["", "sslmode=allow", "sslmode=require", "sslmode=require&channel_binding=require"] {
        check("secure", "localhost", mode, None);
    }
    check("secure", "localhost", "sslmode=disable", Some("no pg_hba.conf entry"));
    check("plain", "localhost", "sslmode=prefer", None);
    check("plain", "localhost", "sslmode=require", Some("no pg_hba.conf entry"));
    check("either", "localhost", "channel_binding=require", Some("bound to TLS"));
    check("secure", "localhost", "sslmode=verify-full&sslrootcert=~/ca.crt", None);
    check("secure", "127.0.0.1", "sslmode=verify-ca&sslrootcert=~/ca.crt", None);
    check("secure", "127.0.0.1", "sslmode=verify-full&sslrootcert=~/ca.crt", Some("not valid for name"));
    check("secure", "localhost", "sslmode=verify-ca&sslrootcert=~/own.crt", Some("UnknownIssuer"));
    check("secure", "localhost", "sslmode=require&sslrootcert=~/own.crt", Some("UnknownIssuer"));
    check("secure", "localhost", "sslrootcert=system", Some("UnknownIssuer"));
    check("secure", "localhost", "sslmode=verify-full", Some("add `sslrootcert=FILE`"));
    check("secure", "localhost", "sslmode=verify-ca&sslrootcert=~/none", Some("cannot read the `sslrootcert`"));
    check("holder", "localhost", "sslmode=require", Some("certificate"));
    check("holder", "localhost", "sslmode=require&sslcert=~/client.crt&sslkey=~/client.key", None);

    let follower_of = |host| {
        Follower::<Item>::new(postgres_changes(
            url("secure", host, "sslmode=verify-full&sslrootcert=~/ca.crt"),
            "items",
        ))
    };
    crate::running::assert_fails(&follower_of("127.0.0.1").job, &["not valid for name"]);
    let follower = follower_of("localhost");
    let mut running = Some(follower.start());
    follower.next(&mut running, 1);
    let many = (2..20_000).map(|id| item(id, "enough to fill a socket's buffer"));
    writing(many, postgres_sink(url("secure", "localhost", "sslmode=require"), "items")).execute().unwrap();
    assert_eq!(follower.next(&mut running, 19_998).len(), 19_998);
    stop(running);

    // As PostgreSQL's manual makes it: self-signed, and with only a common name.
    serve("own");
    check("secure", "localhost", "sslmode=verify-full&sslrootcert=~/own.crt", None);
    check("secure", "127.0.0.1", "sslmode=verify-full&sslrootcert=~/own.crt", Some("not valid for name"));
}

fn no_password_is_ever_shown() {
    let (server, folder) = (Server::new(""), tempfile::tempdir().unwrap());
    server.configure("pg_hba.conf", "host all all all scram-sha-256\n");
    server.control(&["start"]);
    let (at, closed) = (&server.address, hosts(1).remove(0));
    let cases = [
        (format!("postgres://me:{PASSWORD}@{at}/db"), "password authentication failed"),
        (format!("postgres://me@{at}/db?password={PASSWORD}"), "password authentication failed"),
        (format!("postgres://me:a@{PASSWORD}@{closed}/db"), "cannot connect"),
        (format!("postgres://me:1/{PASSWORD}@{at}/db"), "%40"),
        (format!("postgres://me:1?{PASSWORD}@{at}/db"), "%40"),
        (format!("postgres://me@{at}/db?password=a&{PASSWORD}"), "a parameter that is none of"),
        (format!("postgres://me:{PASSWORD}"), "port is not a number"),
        (format!("postgres://me@{at}/db?sslmode={PASSWORD}"), "`sslmode` is none of"),
        (format!("host=127.0.0.1 password={PASSWORD}"), "must look like"),
    ];
    for (url, problem) in cases {
        let mut shown = format!("{:?} {:?}", postgres_sink(&url, "items"), postgres_changes::<Item>(&url, "items"));
        for job in ["numbers", "print"] {
            let mut child = Child::spawn(&mut command(job, folder.path(), "", &url), 0);
            assert!(!child.wait().success());
            assert_has(&child.log(), &[problem]);
            shown += &child.log();
        }
        let plan = command("history", folder.path(), "--plan json", &url).output().unwrap().stdout;
        shown += str::from_utf8(&plan).unwrap();
        assert_has(&shown, &["Source: Postgres items", "Sink: Postgres history"]);
        assert!(!shown.contains(PASSWORD), "{shown}");
    }
}
