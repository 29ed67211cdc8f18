#!/bin/bash
wc -l </etc/passwd >count.txt
