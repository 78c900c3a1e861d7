"""TVM builds that have Relay, from 2020 on."""
