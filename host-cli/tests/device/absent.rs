//! A board that is not there is an error, never a reason for the host to answer.

use std::net::TcpListener;

use crate::support::{Ran, Sandbox};

fn ask(address: &str) -> Ran {
    let args = ["device", "info", "--device", address, "--device-timeout", "1"];
    let ran = Sandbox::new().with_files("-- notes.txt\nno port").testsift(&args);
    assert_eq!(ran.stdout, "");
    ran
}

fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("tcp:{}", listener.local_addr().unwrap());
    (listener, address)
}

#[test]
fn a_missing_port() {
    ask("ttyUSB9").expect(69).says("DEVICE_ABSENT").says("cannot open the device ttyUSB9");
    ask("notes.txt").expect(69).says("it is not a serial port");
    ask("tcp:nowhere").expect(64).says("expected tcp:HOST:PORT");
}

#[test]
fn a_silent_peer() {
    let (_listener, address) = listen();
    ask(&address).expect(69).says("DEVICE_SILENT").says(&address);
}

#[test]
fn a_peer_that_hangs_up() {
    let (listener, address) = listen();
    let peer = std::thread::spawn(move || drop(listener.accept()));
    ask(&address).expect(69).says("DEVICE_ABSENT");
    peer.join().unwrap();
}

#[test]
fn a_port_that_echoes_or_babbles() {
    use std::io::{Read, Write};
    let (listener, address) = listen();
    let peer = std::thread::spawn(move || {
        let (mut stream, mut buffer) = (listener.accept().unwrap().0, [0; 1024]);
        while let Ok(len @ 1..) = stream.read(&mut buffer) {
            let _ = stream.write_all(&[&buffer[..len], b"login: "].concat());
        }
    });
    ask(&address).expect(69).says("the board does not answer");
    peer.join().unwrap();
}
