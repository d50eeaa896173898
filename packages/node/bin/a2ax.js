#!/usr/bin/env node
import { becomeBinary } from '../src/binary.js';

becomeBinary(process.argv.slice(2), 'command');
