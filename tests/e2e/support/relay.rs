//! A TCP relay that simulates a slow or broken network connection.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub struct Relay {
    pub address: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    down: bool,
    refused: usize,
    open: Vec<TcpStream>,
    /// The relay cuts itself when a client sends this text.
    cut_at: Option<&'static str>,
}

impl State {
    fn cut(&mut self) {
        self.down = true;
        self.open.drain(..).for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
    }

    fn cut_if_due(&mut self, sent: &[u8]) {
        if self.cut_at.take_if(|text| String::from_utf8_lossy(sent).contains(*text)).is_some() {
            self.cut();
        }
    }
}

impl Relay {
    /// Starts a relay to the address `target`. It delays the data by `delay` in each direction.
    pub fn to(target: &str, delay: Duration) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let target = target.to_owned();
        let address = listener.local_addr().unwrap().to_string();
        let relay = Self { address, state: Arc::default() };
        let shared = Arc::clone(&relay.state);
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let mut state = shared.lock().unwrap();
                if state.down {
                    state.refused += 1;
                    continue;
                }
                let server = TcpStream::connect(&target).unwrap();
                let shared = Arc::clone(&shared);
                forward(&client, &server, delay, move |sent| {
                    shared.lock().unwrap().cut_if_due(sent);
                });
                forward(&server, &client, delay, |_| {});
                state.open.extend([client, server]);
            }
        });
        relay
    }

    /// Closes all open connections, and refuses new ones until the relay is restored.
    pub fn cut(&self) {
        self.state.lock().unwrap().cut();
    }

    /// Cuts the relay once, when a client sends `text`. The text does not reach the server.
    pub fn cut_when_client_sends(&self, text: &'static str) {
        self.state.lock().unwrap().cut_at = Some(text);
    }

    pub fn restore(&self) {
        self.state.lock().unwrap().down = false;
    }

    pub fn connections_refused(&self) -> usize {
        self.state.lock().unwrap().refused
    }
}

/// Starts a thread that copies the data in one direction, and waits for `delay` before each chunk.
/// `inspect` sees each chunk before it is passed on.
fn forward(
    from: &TcpStream,
    to: &TcpStream,
    delay: Duration,
    inspect: impl Fn(&[u8]) + Send + 'static,
) {
    let mut from = from.try_clone().unwrap();
    let mut to = to.try_clone().unwrap();
    to.set_nodelay(true).unwrap();
    std::thread::spawn(move || {
        let mut chunk = vec![0; 1 << 20];
        while let Ok(length @ 1..) = from.read(&mut chunk) {
            inspect(&chunk[..length]);
            std::thread::sleep(delay);
            let _ = to.write_all(&chunk[..length]);
        }
        to.shutdown(Shutdown::Write)
    });
}
