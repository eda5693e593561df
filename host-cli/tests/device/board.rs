//! The images themselves: their budgets, their log and their faults.

use crate::qemu::{self, Board, Farm, MPS2, STM32};
use crate::support::Sandbox;

const KIB: u64 = 1024;

#[test]
fn both_boards_introduce_themselves_on_both_kinds_of_line() {
    let farm = Farm::boot();
    for board in farm.boards() {
        let (profile, ram_budget) = match board.name {
            STM32 => ("mcu", 128 * KIB),
            _ => ("appliance", 4096 * KIB),
        };
        let info = board.info();
        let number = |key: &str| info[key].as_u64().unwrap();
        assert_eq!((&info["board"], &info["profile"]), (&board.name.into(), &profile.into()));
        assert!(number("flash_bytes") <= 512 * KIB, "{info}");
        assert!(number("ram_bytes") <= ram_budget, "{info}");
        assert!(number("ram_bytes") > number("memory_bytes") + number("stack_bytes"), "{info}");
        assert_eq!(info["limits"][0]["capacity"], info["memory_bytes"]);
        board.testsift(&Sandbox::new(), &["device", "info"]).expect(0).says("changed paths");
    }
    farm.assert_healthy();
}

#[test]
fn the_log_is_decoded() {
    let board = Board::on_tcp(STM32);
    board.info();
    let log = board.log();
    assert!(log.contains(" INFO stm32f405 at 168000000 Hz, after power-on"), "{log}");
    assert!(log.contains(" INFO a host said hello\n"), "{log}");

    let sandbox = Sandbox::new().with_files("-- notes.txt\nnot an image");
    let log = board.log.to_str().unwrap();
    let ran = sandbox.testsift(&["device", "logs", "--device", log, "--image", "notes.txt"]);
    ran.expect(65).says("notes.txt: ");
}

#[test]
fn an_image_over_its_budget_does_not_build() {
    let sandbox = Sandbox::new();
    let ran = qemu::build(STM32, &["--stack", "65536"], &sandbox.root.join("image.elf"));
    assert_ne!(ran.status, 0);
    ran.says("will not fit in region 'RAM'");
    assert!(!sandbox.root.join("image.elf").exists());
}

#[test]
fn a_stack_overflow_resets_the_board_and_is_reported() {
    for name in [STM32, MPS2] {
        // Enough to greet a host, and too little for any job.
        let board = Board::boot(name, &["--stack", "3584"], "tcp:0");
        let ran = board.testsift(&Sandbox::new(), &["device", "info"]);
        assert_eq!(ran.stdout, "");
        ran.expect(69).says("(last reset: stack overflow)");
        assert!(board.log().contains("after stack overflow"), "{}", board.log());
    }
}
