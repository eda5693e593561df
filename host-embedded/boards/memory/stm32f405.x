/* STM32F405RG. The 64 KiB of core-coupled RAM are left alone. */
MEMORY
{
  FLASH : ORIGIN = 0x08000000, LENGTH = 1024K
  RAM   : ORIGIN = 0x20000000, LENGTH = 128K
}

_default_stack_bytes = 20K;
_flash_budget = 512K;
