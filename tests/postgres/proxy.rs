//! Stands between a job and the server, and breaks connections.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread::spawn;

use crate::database::Database;

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Pass,
    /// The server gets the request, and the client no answer.
    LoseAnswer,
    /// The server does not get it, and does not notice that the client has gone.
    LoseRequest,
    /// Nothing more arrives, and the connection stays open.
    Hang,
}

/// Gives the database's URL by way of the proxy. `decide` sees what the client sends.
pub fn through(database: &Database, decide: impl Fn(&[u8]) -> Action + Send + Sync + 'static) -> String {
    let server = database.url.split(['@', '/']).nth(3).unwrap().to_owned();
    let (listener, decide) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(decide));
    let url = database.url.replace(&server, &listener.local_addr().unwrap().to_string());
    spawn(move || {
        for client in listener.incoming() {
            let (client, server, decide) = (client.unwrap(), TcpStream::connect(&server).unwrap(), decide.clone());
            spawn(move || relay(client, server, &*decide));
        }
    });
    url
}

fn relay(mut client: TcpStream, mut server: TcpStream, decide: &dyn Fn(&[u8]) -> Action) {
    [&client, &server].into_iter().for_each(|stream| stream.set_nodelay(true).unwrap());
    let (mut answers, mut to_client) = (server.try_clone().unwrap(), client.try_clone().unwrap());
    let answering = spawn(move || {
        let _ = std::io::copy(&mut answers, &mut to_client);
        to_client.shutdown(Shutdown::Both)
    });
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = client.read(&mut buffer) {
        let action = decide(&buffer[..length]);
        if matches!(action, Action::LoseAnswer | Action::LoseRequest) {
            let _ = client.shutdown(Shutdown::Both);
        }
        if matches!(action, Action::Pass | Action::LoseAnswer) {
            let _ = server.write_all(&buffer[..length]);
        }
        if action != Action::Pass {
            let _ = answering.join();
            return;
        }
    }
    let _ = server.shutdown(Shutdown::Both);
}

pub fn has(request: &[u8], text: &str) -> bool {
    request.windows(text.len()).any(|part| part == text.as_bytes())
}
