/* MPS2 with the AN386 image. Its "flash" is the SRAM that the board loads at power-on. */
MEMORY
{
  FLASH : ORIGIN = 0x00000000, LENGTH = 4M
  RAM   : ORIGIN = 0x20000000, LENGTH = 4M
}

_default_stack_bytes = 128K;
_flash_budget = 512K;
