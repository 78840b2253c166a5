cmake_minimum_required(VERSION 3.22)
project(ort_detops VERSION 0.1.0 LANGUAGES CXX)
