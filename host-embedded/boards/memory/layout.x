/* What every board adds to cortex-m-rt's layout. The link fails when a budget is exceeded. */

/* The stack comes first in RAM and grows down, so an overflow leaves RAM instead of reaching data. */
_stack_end = ORIGIN(RAM);
_stack_start = ORIGIN(RAM) + (DEFINED(_stack_bytes) ? _stack_bytes : _default_stack_bytes);

SECTIONS
{
  .stack ORIGIN(RAM) (NOLOAD) : { . = ABSOLUTE(_stack_start); } > RAM
} INSERT BEFORE .data;

SECTIONS
{
  .snapshot : ALIGN(4)
  {
    _snapshot_start = .;
    KEEP(*(.snapshot));
    _snapshot_end = .;
  } > FLASH
} INSERT AFTER .gnu.sgstubs;

/* Outside every section, so that neither start-up code nor a loader clears it. */
_last_words = __euninit;
_ram_used_end = _last_words + 4;
_flash_bytes = _snapshot_start - ORIGIN(FLASH);

ASSERT(_ram_used_end <= ORIGIN(RAM) + LENGTH(RAM), "the image is over its RAM budget");
ASSERT(_flash_bytes <= _flash_budget, "the image is over its flash budget");
